from contextlib import closing

from ernie_vil.pix2struct.reasoning import ChartAsker, LanguageModel
from tests.pix2struct.reasoning.servers import completion, scripted
from tests.pix2struct.support import bar_chart, bar_table


def test_from_pixels_to_an_answer(bars_run):
    def respond(request):
        row = request.body["messages"][-1]["content"].splitlines()[1]
        return completion(f"ans = 10 * {row.split()[-1]}")

    with scripted(respond) as (address, _), closing(LanguageModel(address)) as language_model:
        asker = ChartAsker(language_model, model=bars_run, method="pot")
        red, blue = (asker.ask(bar_chart(*bar), "Tenfold?") for bar in (("red", 1), ("blue", 3)))
    assert (red.text, blue.text, blue.table) == ("10", "30", bar_table("blue"))
