import pytest

from jaxsel.errors import InputError
from jaxsel.formats.exchange.prices import read_prices

MODELS = ("small", "large")


def test_prices_follow_the_models_and_pass_over_others(tmp_path):
    path = tmp_path / "prices.csv"
    path.write_text("Model;Price\nLarge;2,5\nretired;on request\nsmall;0\n")
    assert read_prices(path, MODELS) == (0, 2.5)
    assert read_prices({"large": 3, "small": 1e-6}, MODELS) == (1e-6, 3)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("small,1", "no price for 'large'"),
        ("small,1\nlarg,2", "Is 'larg' meant to be 'large'"),
        ("small,1\nlarge,2\nSmall,3", "'small' more than once"),
        ("small,-1\nlarge,2", "price of 'small' is -1"),
        ("small,1\nlarge,", "price of 'large' is missing"),
        ("small,1\nlarge,inf", "price of 'large' is inf"),
        ("small,1\nlarge,$2", "row 3 has '\\$2' as its price"),
    ],
)
def test_a_bad_price_is_named(tmp_path, rows, message):
    path = tmp_path / "prices.csv"
    path.write_text(f"model,price\n{rows}\n")
    with pytest.raises(InputError, match=message):
        read_prices(path, MODELS)
