"""Turns tokens into money with the price list that ships in the optional package genai-prices."""

from functools import cache
from importlib.util import find_spec

lazy import genai_prices

OUTPUT_TOKEN_SHARE = 0.2


def has_price_list() -> bool:
    return find_spec("genai_prices") is not None


@cache
def compute_price(model: str, token_count: float) -> float | None:
    """Return the USD for one call of `model` with `token_count` tokens in all, or None for an unknown model."""
    output_count = round(token_count * OUTPUT_TOKEN_SHARE)
    usage = genai_prices.Usage(input_tokens=round(token_count) - output_count, output_tokens=output_count)
    # A provider's prefix, as in `openai:gpt-4o` or `anthropic/claude-sonnet-4`, is not part of the model's name.
    model_name = model.replace(":", "/", 1).rpartition("/")[2]
    try:
        return float(genai_prices.calc_price(usage, model_name).total_price)
    except LookupError:
        return None
