import pytest

from ernie_vil.scene_graph.lemmas import is_plural, singular, verb_stems

PLURALS = (
    "dogs/dog couches/couch boxes/box buses/bus houses/house horses/horse vases/vase glasses/glass "
    "puppies/puppy cookies/cookie ties/tie leaves/leaf knives/knife shelves/shelf gloves/glove "
    "waves/wave olives/olive valves/valve tomatoes/tomato shoes/shoe canoes/canoe women/woman "
    "firemen/fireman people/person children/child feet/foot skis/ski toys/toy mustaches/mustache "
    "t-shirts/t-shirt tvs/tv"
)


@pytest.mark.parametrize("pair", PLURALS.split())
def test_a_plural_gives_its_singular(pair):
    plural, lemma = pair.split("/")
    assert singular(plural) == singular(lemma) == lemma
    assert is_plural(plural) and not is_plural(lemma)


def test_only_the_head_of_a_plural_name_changes():
    names = ["sports cars", "coats of arms", "grass", "cactus", "canvas", "ramen", "blue jeans"]
    assert list(map(singular, names)) == ["sports car", "coat of arms", *names[2:]]


@pytest.mark.parametrize(
    "pair", ["sitting sit", "riding ride", "carries carry", "enclosed enclose", "sing sing"]
)
def test_the_likeliest_stem(pair):
    form, stem = pair.split()
    assert verb_stems(form)[0] == stem
