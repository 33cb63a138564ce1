import pytest

from buddyledger.app.config.loading import load
from buddyledger.model.errors import UserError
from buddyledger.usage import Price, PriceBook


def loaded(tmp_path, toml):
    (path := tmp_path / "config.toml").write_text(toml)
    return load({"config": str(path), "data_dir": str(tmp_path)})


def test_a_currency_may_be_in_small_letters(tmp_path):
    toml = (
        "currency = 'cny'\ncurrency_rate = 7\n[[prices]]\ninput = 1\noutput = 2\ncurrency = 'cny'"
    )
    settings = loaded(tmp_path, toml)
    assert settings.currency == settings.prices[0].currency == "CNY"
    with pytest.raises(UserError, match="three letters such as CNY, not 'yuan'"):
        loaded(tmp_path, "currency = 'yuan'")


@pytest.mark.parametrize("value", [-1, float("nan"), float("inf"), "3"])
@pytest.mark.parametrize("name", ["input", "cache_write_1h", "above_input"])
def test_a_price_is_a_number_in_range(name, value):
    with pytest.raises(ValueError, match=f"{name} must be a number from 0 to"):
        Price(**{"input": 1, "output": 1, name: value})


def test_the_settings_file_and_a_rate_get_the_same_checks(tmp_path):
    with pytest.raises(UserError, match=r"input must be a number .* not -1.*prices\[0\]"):
        loaded(tmp_path, "[[prices]]\ninput = -1\noutput = 2")
    with pytest.raises(ValueError, match="above 0"):
        PriceBook(currency_rate=-7)
