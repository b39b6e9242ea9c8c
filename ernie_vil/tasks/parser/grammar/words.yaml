# Word lists for the templates, written by a language model. An underscore joins the words of a name.
# The first seven lists also teach which pronouns stand for a noun (`network.Kind`).
man: >
  man boy guy gentleman father dad grandfather groom husband brother son uncle king prince monk
  priest businessman fisherman policeman fireman cowboy waiter actor schoolboy salesman male lad
  postman horseman craftsman boyfriend grandpa emperor
woman: >
  woman girl lady mother mom grandmother bride wife sister daughter aunt queen princess nun
  businesswoman waitress actress ballerina schoolgirl cowgirl female girlfriend grandma hostess
  policewoman bridesmaid
person: >
  person child kid baby toddler teenager adult player worker chef cook baker farmer doctor nurse
  teacher student driver rider cyclist biker runner skier surfer skater skateboarder snowboarder
  swimmer climber hiker dancer singer musician guitarist artist painter photographer tourist
  traveler passenger pedestrian vendor customer shopper soldier officer guard pilot sailor athlete
  batter catcher pitcher umpire coach spectator fan friend visitor scientist engineer carpenter
  gardener butcher tailor clown performer speaker firefighter astronaut model individual figure
  shepherd potter welder plumber dentist librarian cashier golfer boxer wrestler gymnast diver
  rower archer hunter explorer commuter volunteer protester infant youngster owner judge reporter
animal: >
  dog cat puppy kitten horse pony cow bull calf sheep lamb goat pig donkey camel llama elephant
  giraffe zebra lion tiger leopard cheetah bear panda wolf fox deer moose elk bison buffalo antelope
  monkey gorilla koala kangaroo rabbit hare squirrel mouse rat hamster hedgehog raccoon beaver badger
  bird duck goose swan hen chicken rooster turkey eagle falcon owl crow raven gull seagull pelican
  stork crane flamingo peacock parrot robin finch swallow pigeon sparrow penguin ostrich fish shark
  whale dolphin seal turtle crab octopus jellyfish frog toad snake lizard crocodile butterfly moth
  bee wasp ant beetle spider snail terrier poodle retriever bulldog rhino hippo animal creature
  polar_bear hummingbird woodpecker dragonfly foal cub
vehicle: >
  car truck bus van taxi jeep train tram locomotive tractor motorcycle scooter bicycle bike boat ship
  yacht canoe kayak ferry sailboat airplane plane jet helicopter ambulance wagon cart carriage
  trailer sedan limousine bulldozer fire_truck vehicle barge raft glider
building: >
  building house cottage cabin hut barn shed church cathedral chapel temple mosque castle palace
  tower skyscraper lighthouse windmill bridge station hotel school factory warehouse museum library
  mansion villa pagoda fortress monument stadium gazebo farmhouse greenhouse structure clock_tower
item: >
  cup mug glass bottle jar vase bowl plate pot pan kettle teapot spoon fork knife basket box bag
  suitcase backpack umbrella book magazine newspaper map letter pen pencil phone laptop camera
  keyboard clock lamp candle mirror pillow blanket towel ball bat racket kite frisbee skateboard
  surfboard guitar violin drum trumpet flag balloon toy doll rope stick hammer shovel brush bucket
  broom ladder key coin ring flower rose tulip plant sign poster banner statue lantern barrel
  teddy_bear fire_hydrant remote_control traffic_light tray microphone ticket wallet sword shield
  notebook tablet printer speaker trophy basketball helmet net paddle leash sculpture painting
food: >
  apple banana orange lemon pear peach grape strawberry cherry carrot tomato potato onion pepper
  mushroom cucumber pumpkin melon sandwich burger pizza cake cookie muffin donut pie pancake egg
  sausage salad pastry bagel taco hot_dog cupcake olive nut bun steak waffle
stuff: >
  water milk coffee tea wine juice bread rice cheese butter sugar cream sauce meat food fruit snow ice
  sand grass mud dust smoke steam moss paint ink luggage equipment furniture traffic text writing
  makeup jewelry trash foliage vegetation hay frosting graffiti
furniture: >
  table desk chair stool bench sofa couch bed shelf counter cabinet dresser rug carpet mat stove sink
  windowsill nightstand bookshelf tablecloth countertop cushion armchair pedestal crate
place: >
  field meadow pasture forest park garden yard beach shore river lake pond stream canal ocean sea
  hill mountain cliff valley desert island road street path trail sidewalk highway alley square plaza
  market harbor dock pier runway track court stage kitchen bedroom bathroom office classroom hallway
  restaurant cafe shop garage balcony porch roof lawn slope farm village city town zoo pool cave
  orchard vineyard swamp courtyard playground parking_lot living_room floor ground
landmark: >
  tree bush fence wall gate pole post rock boulder log branch wire fountain tent door window arch
  railing hedge lamppost pillar staircase palm_tree waterfall billboard curb puddle stump
garment: >
  hat cap helmet shirt t-shirt jacket coat sweater hoodie dress skirt suit tie scarf vest uniform apron
  robe gown jersey mask belt necklace watch bracelet wetsuit raincoat blouse costume crown tank_top
garments: >
  shoes boots sneakers sandals socks gloves jeans pants shorts trousers glasses sunglasses goggles
  earrings headphones clothes overalls leggings
animal_part: tail head nose mane beak neck coat collar face mouth back belly snout body shell
animal_parts: ears eyes legs paws wings feathers horns stripes spots whiskers claws teeth hooves antlers
person_part: beard mustache face head hand arm nose ponytail tattoo smile shoulder
person_parts: eyes hands arms legs feet lips cheeks freckles fingers
vehicle_part: door roof windshield hood engine seat logo mirror trunk grille wheel license_plate body
vehicle_parts: wheels tires windows doors lights seats stripes headlights mirrors handlebars
building_part: roof door dome spire balcony chimney facade entrance porch clock sign staircase
building_parts: windows walls columns arches shutters towers steps doors balconies tiles
item_part: handle lid label strap cover logo base rim screen frame pattern zipper
colour: >
  red blue green yellow orange pink purple brown black white gray silver gold golden beige teal navy
  maroon turquoise tan cream light_blue dark_green dark_brown light_gray dark_blue
size: small large big little tiny huge tall short long wide narrow massive giant thin thick
quality: >
  old new modern rusty shiny wet dry dirty clean empty full round square striped spotted broken
  smooth rough bright dark colorful vintage antique ornate sleek rustic fluffy soft sturdy curved
  flat pointed weathered polished faded plain heavy sharp vibrant elegant wooden metal plastic
  stone leather brick ceramic glossy worn decorative
state: >
  open closed wet dry empty full clean dirty broken ripe cooked frozen lit painted sharp new old
  cold warm hot crowded busy flat straight round folded cracked sliced fresh tall large small heavy
  asleep awake happy sad tired shiny bright dark smooth locked finished
manner: young old elderly happy smiling tall slim bearded blond cheerful tired muscular little
terrain: grassy sandy rocky snowy lush muddy busy quiet calm narrow wide sunny frozen dense steep paved
weather: clear cloudy overcast blue gray hazy stormy dark pale
count: two three four five six seven eight ten
# Verbs, in their base form. Most of them are nouns too.
moves: >
  walk run jump climb swim fly ride roll slide stroll jog hop dash rush sprint trot gallop wander roam
  hike travel cruise sail drift glide soar dive surf ski skate sled cycle pedal paddle row wade
  step stride sneak creep scurry scamper bound bounce spin swirl flutter hover swoop drive head move
  pass turn stream flow spill tumble fall drop rise zoom charge parade file trek tour venture slip
  stumble shuffle limp prowl flock steer weave cut coast race march crawl leap float spring bolt
  scramble plod trudge lumber amble flit skim surge
stays: >
  sit stand rest sleep nap doze lounge relax wait pose perch graze feed drink play work dance sing
  talk chat laugh smile kneel crouch squat lean hang hide huddle gather meet cuddle snuggle sprawl
  stretch bathe soak dig hunt forage browse nibble sniff fight spar train practice exercise perform
  shop dine picnic read write pray cheer shout howl roar yawn stare gaze look watch glance peek peer
  balance swing rock pause stop park cluster mingle linger compete battle toast joke frolic romp
  wallow burrow chirp squawk buzz hum fish camp nest study splash bark wave
appears: >
  stand sit rest lie hang lean glow shine sparkle glisten burn bloom blossom grow sprout tower rise
  stretch spread curve wind bend arch sway flap float drip steam melt dry cool bake simmer rust
  gleam flicker twinkle ripple jut slope dot
acts: >
  hold carry push pull lift throw catch kick hit chase follow watch feed pet hug kiss touch grab
  open close cut slice chop peel stir mix pour cook bake grill serve eat drink taste bite chew lick
  wash clean wipe scrub sweep brush polish paint draw sketch photograph film fix repair build mend
  sew knit fold pack load stack wrap tie drag haul tow guide lead ride drive steer park row play
  read study examine inspect sniff spot face approach pass guard sell buy pick gather plant trim
  shovel hammer drill saw sand dust mop toss flip swing wave raise shake tap pat stroke groom cradle
  grip clutch balance display hand offer share sort weigh measure test fill empty light mount board
  tackle block dribble bounce juggle herd milk harvest prune tune strum sip spray rinse frost water
  check comb use point roll crack squeeze
noun_verbs: >
  wheel bike boat motor jet rocket inch edge nose thread funnel spiral zigzag barrel lumber ferry
  shuttle tunnel bunch pool pile mass herd pack team troop crowd cluster branch fan trail track
  tiptoe pedal scale bridge brace arm bed board shelter house lodge station post camp sun rain
  shower snack feast lunch party vacation golf bowl skateboard snowboard kayak canoe paint sketch
  phone text signal gesture motion point tower dash cart truck taxi circle loop cascade
noun_acts: >
  change exchange steam color colour stack wave chant punch sign stamp label pin nail tape glue file
  iron dress bag box bottle plate butter salt season whisk slice dice top coat rake hose plow fence
  saddle harness shoe leash net hook spear trap cage trail shadow eye head shoulder elbow palm
  book order ship stock cart fuel oil wax polish tile patch stitch thread model shape mold frame
participles: >
  eaten taken broken thrown ridden worn drawn hidden caught held built made washed opened painted
  touched finished cleaned packed picked
herd: cattle sheep deer fish livestock poultry police bison
borders: line border frame flank shade cover fill dot cross span block overlook face surround top edge
# Names.
male_name: John David Michael James Robert Daniel Peter Carlos Ahmed Luca Kenji Ivan Omar Henry Marco Sam
female_name: Mary Sarah Emma Anna Laura Sofia Julia Mei Priya Elena Grace Olivia Nina Clara Fatima Kate
surname: >
  Smith Johnson Brown White Green Black Garcia Miller Wilson Chen Kim Patel Rossi Muller Novak Silva
  Tanaka Khan Walker Young King Hill Stone Baker Wood Fox Nguyen Ivanov Dubois Larsen Cohen Murphy
name_start: >
  White Black Red Blue Green Yellow Golden Silver Grand Great Little Big Old New High Long North South
  East West Central Royal National Dead Rocky Crystal Emerald Hidden Holy Forbidden Lone Broad Deep
  Upper Lower Imperial Pink Orange Grey Twin Smoky Sunset Liberty Victoria Union Eagle Bear Maple
name_end: >
  House Lake River Sea Canyon Park Square Bridge Tower Palace Castle Mountains Hills Valley Island Bay
  Beach Forest Desert Falls Street Avenue Gate Hall Temple Mosque Cathedral Museum Station Harbor Wall
  Canal Coast Cliffs Garden Fort Creek Ridge Rock Theatre Market Lagoon
famous: >
  White_House Eiffel_Tower Statue_of_Liberty Taj_Mahal Grand_Canyon Empire_State_Building Brooklyn_Bridge
  Sydney_Opera_House Colosseum Louvre Tower_Bridge Kremlin Alps Sahara Thames Pacific_Ocean Red_Square
  Great_Barrier_Reef Space_Needle London_Eye Great_Pyramid Leaning_Tower_of_Pisa Gulf_of_Mexico
city: >
  Paris London Rome Tokyo Berlin Madrid Venice Chicago Boston Sydney Toronto Mumbai Cairo Lisbon Prague
  Italy France Japan India Canada Kenya Iceland Brazil Texas California Scotland New_Zealand New_Orleans
  New_Delhi New_Jersey Los_Angeles San_Francisco Hong_Kong Cape_Town Salt_Lake_City Long_Beach
  Central_Park Times_Square Mount_Fuji Lake_Como Niagara_Falls South_Africa Green_Bay Little_Rock
site: >
  Shutterstock Dreamstime Alamy Getty_Images iStock Depositphotos 123RF Adobe_Stock Unsplash Pexels
  Pixabay Freepik Pinterest Flickr Etsy eBay Amazon Wikipedia Wikimedia_Commons YouTube Instagram
  Tripadvisor Redbubble Bigstock Canva Houzz DeviantArt Tumblr Fine_Art_America BBC_News Daily_Mail
  National_Geographic Vecteezy Colourbox Masterfile Stocksy Wallpaper_Cave Walmart Zazzle
site_start: Pic Pix Photo Foto Snap Stock Image Art Wall Clip Shot Lens Vista Mega Free Zen Nova Luxe Viv Deco
site_end: hub ify ora bank base land box zone ly ster world nest mart io era ix spot depot site wise
agency: Reuters AP AFP EPA Getty_Images Bloomberg Xinhua NASA PA Corbis Alamy Shutterstock Unsplash
tag: >
  love instagood photooftheday nature travel summer winter spring fall sunset beach food foodporn happy
  cute fashion art photography beautiful friends family fun life style fitness vacation holiday
  wanderlust dogsofinstagram nofilter picoftheday throwback mood vibes goals blessed diy handmade
  home garden wedding monday friday adventure outdoors explore cozy vintage breakfast lunch sky city
  dog cat flowers coffeetime roadtrip ootd selfie sale christmas snow hiking wildlife pets
# Words of descriptions that name nothing in the picture.
picture: image image image picture photo photograph scene shot
medium: photo picture image photograph close-up closeup shot snapshot view portrait illustration rendering
shows: >
  shows depicts features captures presents displays portrays showcases contains reveals illustrates
  highlights includes
abstract: >
  tranquility serenity calm warmth depth charm elegance drama mystery energy life movement scale
  contrast color interest texture nostalgia joy peace solitude grandeur adventure whimsy character
  harmony balance realism beauty comfort excitement freedom wonder sophistication intimacy history
  stillness playfulness simplicity authenticity anticipation companionship dynamism vibrancy
mood: mood atmosphere ambiance feel feeling tone vibe impression aesthetic effect composition look
moody: >
  serene peaceful tranquil calm lively vibrant cheerful warm inviting cozy dramatic moody somber
  festive playful dynamic harmonious striking captivating charming picturesque idyllic relaxed
  romantic gloomy mysterious joyful whimsical timeless energetic balanced pleasant quiet dreamy
adverb: >
  quietly calmly peacefully proudly gracefully slowly quickly gently happily lazily neatly majestically
  comfortably prominently casually elegantly carefully together alone
season: spring summer autumn fall winter
month: January February March April May June July August September October November December
