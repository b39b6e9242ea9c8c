"""The small classes of English words that captions alone cannot teach. All are lemmas."""

from collections import defaultdict


def _words(text: str) -> frozenset[str]:
    """Underscores join the words of a phrase."""
    return frozenset(word.replace("_", " ") for word in text.split())


def _neighbours(text: str) -> dict[str, frozenset[str]]:
    """For each word, all that share a group with it. Commas separate the groups."""
    found: dict[str, frozenset[str]] = defaultdict(frozenset)
    for group in map(_words, text.split(",")):
        for word in group:
            found[word] |= group
    return dict(found)


def _choices(text: str) -> dict[str, tuple[str, ...]]:
    """From rows of `word: others`, separated by commas."""
    rows = (row.split(":") for row in text.split(","))
    return {word: tuple(sorted(_words(right))) for left, right in rows for word in _words(left)}


_COUNTING = "one two three four five six seven eight nine ten eleven twelve"
NUMBERS = {word: str(number) for number, word in enumerate(_COUNTING.split(), 1)}
POSSESSIVES = _words("his her its their")
DETERMINERS = POSSESSIVES | _words("a an the some another several many this these those each no")
AUXILIARIES = _words("is are")
HEDGES = _words("or no not never without neither nor either maybe possibly")

COLOURS = _words(
    "black white red blue green yellow brown orange pink purple gray grey tan beige gold golden "
    "silver maroon navy teal turquoise cream blond blonde"
)
_FAMILIES = {
    "colour": COLOURS,
    "number": frozenset(NUMBERS),
    "size": _words("small little tiny large big huge giant smaller larger bigger"),
    "age": _words("young younger teenage old older elderly adult middle-aged new"),
    "length": _words("long short tall high low"),
    "material": _words(
        "wooden wood metal steel plastic glass brick stone concrete cement leather denim paper "
        "cardboard rubber straw wicker ceramic marble"
    ),
    "pattern": _words("striped plaid spotted checkered floral flowered camouflage plain"),
    "ground": _words("grassy snowy sandy rocky muddy paved dirt gravel icy wooded snow-covered"),
    "wetness": _words("wet dry"),
    "depth": _words("shallow deep"),
    "fullness": _words("empty full crowded busy deserted quiet"),
    "openness": _words("open closed"),
    "cleanness": _words("clean dirty messy tidy"),
    "light": _words("dark light bright"),
    "weather": _words("sunny cloudy rainy foggy overcast"),
    "sex": _words("male female"),
    "mood": _words("happy sad angry smiling laughing crying"),
    "place": _words("indoor outdoor"),
    "width": _words("narrow wide thin thick"),
    "shape": _words("round square"),
    "water": _words("calm rough"),
}
FAMILY = {word: name for name, words in _FAMILIES.items() for word in words}
"""Two attributes of one family exclude each other, unless they are ALIKE."""

MALE = _words("man boy guy gentleman father dad son groom male brother")
FEMALE = _words("woman girl lady mother mom daughter bride female sister")
_ANYONE = _words("person people someone somebody individual other couple group crowd family")
_YOUNG = _words("child kid toddler baby infant youth youngster teen teenager")
_ROLES = _words(
    "adult player rider skier surfer skater skateboarder snowboarder biker cyclist bicyclist "
    "motorcyclist hiker climber swimmer runner racer driver worker spectator friend student "
    "athlete performer dancer musician singer officer soldier chef batter catcher pitcher "
    "pedestrian passenger tourist jockey cowboy vendor team audience gymnast wrestler kayaker"
)
PEOPLE = MALE | FEMALE | _ANYONE | _YOUNG | _ROLES
ANIMALS = _words(
    "animal dog puppy cat kitten horse pony cow bull sheep goat bird duck goose seagull pigeon "
    "elephant bear zebra giraffe deer fish terrier retriever poodle greyhound collie shepherd"
)
CLOTHES = _words(
    "shirt t-shirt top jacket coat sweater sweatshirt hoodie vest jersey dress skirt pant jean "
    "short suit uniform outfit costume clothes clothing hat cap helmet scarf glove shoe boot "
    "sneaker tie swimsuit bikini wetsuit trunk sunglass goggle collar gear robe apron attire"
)
BODY = _words(
    "hand arm leg foot head face hair mouth eye ear nose tongue tooth back shoulder lap finger "
    "paw tail body knee neck chest belly stomach fur wing"
)
VAGUE_NOUNS = _words(
    "something thing object item one other background foreground distance camera picture photo "
    "photograph image view scene closeup close-up side front middle edge end area way air midair "
    "day time group couple pair bunch lot number set piece kind type sort structure surface body "
    "line part trick stunt jump turn someone event outside outdoors equipment top"
)
"""These fit nearly any photo, or name nothing that could be pointed at."""
VAGUE_VERBS = _words(
    "be have do go get make take play look enjoy pose use perform try attempt move appear seem "
    "show prepare wait wear dress gather come keep put give begin start participate compete"
)

_ALIKE = _neighbours(
    """
    man guy gentleman male father dad groom, boy guy male son brother,
    woman lady female mother mom bride, girl lady female daughter sister,
    dog puppy pup canine terrier retriever poodle greyhound collie shepherd labrador lab hound,
    cat kitten, horse pony, cow bull cattle calf, bird duck goose seagull pigeon gull crane,
    bike bicycle cycle, bike motorcycle motorbike scooter, plane airplane jet aircraft,
    vehicle car automobile van suv jeep taxi, vehicle truck van, vehicle bus, vehicle motorcycle,
    boat ship canoe kayak raft sailboat, board surfboard, board skateboard, board snowboard,
    water ocean sea wave surf, water lake pond river stream creek, water pool, water puddle,
    beach shore sand coast shoreline, grass field lawn yard meadow backyard park pasture ground,
    street road sidewalk pavement roadway highway ground, path trail road track walkway,
    ground floor dirt mud, ground snow, ground sand, hill mountain slope hillside cliff,
    rock stone boulder cliff, forest wood tree, bush shrub plant, building house home,
    store shop market, couch sofa, seat chair, seat bench, table desk counter, stair step,
    rail railing fence, stick branch log twig, phone cellphone telephone, tv television screen,
    computer laptop, bag backpack purse handbag, bag suitcase luggage, cup mug glass drink,
    toy ball, toy frisbee disc disk, ball football, ball basketball, ball baseball,
    shirt t-shirt top jersey blouse, jacket coat, sweater sweatshirt hoodie shirt jacket,
    hat cap, pant jean trouser, shoe sneaker boot, glass sunglass goggle, swimsuit suit bikini,
    food meal, racket racquet, hurdle obstacle, game match,
    run race sprint dash jog gallop trot chase, jump leap hop bound fly dive bounce,
    walk stroll hike wade cross, hold carry grab grip clutch, lie lay rest sleep relax,
    sit rest relax perch ride, ride drive race, watch stare gaze observe see face,
    talk speak chat converse, throw toss, catch grab fetch retrieve, eat bite chew,
    smile laugh grin, climb scale, fight wrestle, pull drag tug, hug embrace hold, hit strike,
    brown tan beige golden gold, white cream beige, gray grey silver, blue navy teal turquoise,
    green teal turquoise, red maroon, yellow gold golden blond blonde tan,
    small little tiny smaller, large big huge giant larger bigger,
    young younger teenage new, old older elderly adult middle-aged, long tall high, short low,
    wooden wood, metal steel, concrete cement stone, floral flowered, plaid checkered,
    snowy icy snow-covered, dirt muddy gravel sandy, full crowded busy, empty deserted quiet,
    clean tidy, dirty messy, light bright, cloudy overcast foggy rainy, happy smiling laughing,
    sad crying, narrow thin, wide thick
    """
)
_GENERAL = {"animal": ANIMALS, "pet": ANIMALS} | dict.fromkeys(
    _words("clothes clothing outfit gear attire uniform costume"), CLOTHES
)


def alike(first: str, second: str) -> bool:
    """Whether both words could be said of one thing, as synonyms and hypernyms can."""
    if first == second or second in _ALIKE.get(first, ()):
        return True
    if first in PEOPLE and second in PEOPLE:
        return not (_differ(first, second) or _differ(second, first))
    return second in _GENERAL.get(first, ()) or first in _GENERAL.get(second, ())


def _differ(first: str, second: str) -> bool:
    if first in MALE and second in FEMALE:
        return True
    if first in _ROLES and second in _ROLES:
        return first != "adult" != second and _SPORT.get(first, 0) * _SPORT.get(second, 0) < 0
    is_child = second in _YOUNG or (first, second) == ("man", "boy")
    return is_child and first in ("man", "woman", "lady", "adult")


_SPORT = dict.fromkeys(_words("skier snowboarder hiker climber"), 1) | dict.fromkeys(
    _words("surfer skateboarder cyclist bicyclist biker swimmer"), -1
)

SYNONYMS = _choices(
    """
    man: guy person, guy: man, woman: lady person, lady: woman, child: kid, kid: child,
    boy girl toddler: child kid, puppy: dog, kitten: cat, bicycle: bike, motorcycle: motorbike,
    airplane: plane aircraft, plane: airplane, ocean: sea, sea: ocean, street: road, road: roadway,
    couch: sofa, sofa: couch, photo: picture photograph, picture: photo image, cellphone: phone,
    television: tv, store: shop, shop: store, cap: hat, path: trail, trail: path, stream: creek,
    jacket: coat, coat: jacket, car: automobile vehicle, truck: vehicle, forest: woodland,
    cyclist: bicyclist, bicyclist: cyclist, lawn: yard, rock: stone, racket: racquet,
    trick: stunt, stunt: trick, small: little, little: small, big: large, large: big,
    huge: enormous giant, tiny: small, elderly: old, gray: grey, grey: gray, colorful: multicolored,
    wooden: wood, happy: cheerful, crowded: busy, snowy: snow-covered, grassy: grass-covered,
    next_to: beside alongside, beside: next_to, near: close_to, under: beneath underneath,
    beneath underneath: under, on_top_of: atop on, atop: on_top_of, inside: in, toward: towards,
    towards: toward, alongside: beside
    """
)
"""What a word may be exchanged for while the caption stays true."""
VERB_SYNONYMS = _choices(
    """
    jump: leap, leap: jump, throw: toss, toss: throw, talk: speak, stroll: walk, sprint: run,
    hug: embrace, chase: pursue, grab: seize, smile: grin, watch: observe
    """
)

OPPOSITES = _choices(
    """
    on on_top_of atop: under beside next_to behind, in inside: outside behind beside next_to,
    outside outside_of: inside in, under underneath beneath below: on above over on_top_of beside,
    above: below under, over: under around into, in_front_of: behind inside on_top_of,
    behind: in_front_of on, next_to beside: on under in inside behind on_top_of far_from,
    near by close_to: far_from on inside under, up: down, down: up, into: out_of over,
    out_of: into, onto: off, off off_of: onto, toward towards: away_from, away_from: toward towards,
    to: from, from: to, through: around over, around: through, with: without
    """
)
"""Prepositions that cannot hold when the first does."""
CONVERSES = {"in front of": "behind", "behind": "in front of", "above": "below", "below": "above"}
SYMMETRIC = _words("next_to beside near by alongside close_to with across_from opposite and")
MUTUAL_VERBS = _words("hug kiss meet fight wrestle face touch embrace race talk")
PLACE_LINKS = _words(
    "in on at under underneath beneath inside near beside behind next_to in_front_of on_top_of "
    "atop along across through outside by"
)
PREPOSITIONS = (
    frozenset(OPPOSITES)
    | PLACE_LINKS
    | _words("of for against between past during among far_from without across_from after as like")
)
