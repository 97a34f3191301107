"""The budget pool and the reservations that live instances hold from it."""

from typing import NamedTuple

from ..model import Amount, Limits

ZERO = Amount()
_EXCESS = Amount(tokens=1)  # what an instance that overspends uses beyond its reservation


class Pool(NamedTuple):
    """Invariant: `free + reserved + spent` is the budget, and `reserved` is the sum of `reservations`."""

    free: Amount
    reserved: Amount = ZERO
    spent: Amount = ZERO
    reservations: tuple[Amount, ...] = ()  # one for each live instance


def start_instance(pool: Pool, index: int, reservation: Amount) -> Pool:
    """Return `pool` with a new instance at `index`."""
    free, reserved, spent, reservations = pool
    reservations = (*reservations[:index], reservation, *reservations[index:])
    return Pool(free.subtract(reservation), reserved.add(reservation), spent, reservations)


def settle_instance(pool: Pool, index: int, label: str | None) -> Pool:
    """Return `pool` after the instance at `index` ends with `label`."""
    free, reserved, spent, reservations = pool
    reservation = reservations[index]
    if label == "spent":
        spent = spent.add(reservation)
    elif label == "overspent":
        free, spent = free.subtract(_EXCESS), spent.add(reservation).add(_EXCESS)
    else:
        free = free.add(reservation)
    return Pool(free, reserved.subtract(reservation), spent, reservations[:index] + reservations[index + 1 :])


def spend_free_tokens(pool: Pool) -> Pool:
    cost = Amount(max(pool.free.tokens, 0))
    return Pool(pool.free.subtract(cost), pool.reserved, pool.spent.add(cost), pool.reservations)


def release_instances(pool: Pool) -> Pool:
    return Pool(pool.free.add(pool.reserved), ZERO, pool.spent)


def list_imbalances(budget: Amount, pool: Pool) -> tuple[tuple[str, str], ...]:
    """Return the name and message of each violation of the invariant of `pool`."""
    free, reserved, spent, reservations = pool
    violations = []
    for index, total in enumerate(map(sum, zip(ZERO, *reservations, strict=True))):
        if total != reserved[index] or free[index] + total + spent[index] != budget[index]:
            channel = Amount._fields[index]
            violations.append(("budget-conserved", f"the free, reserved and spent {channel} do not sum to the budget"))
    return tuple(violations)


def shrink_slice(full_slice: Amount, free: Amount) -> Amount:
    return Amount(*(max(0, min(pair)) for pair in zip(full_slice, free, strict=True)))


def find_refusal(limits: Limits, pool: Pool, reservation: Amount, is_cost_unknown: bool) -> str | None:
    """Return the runtime's reason to refuse a spawn that asks for `reservation`, if any."""
    if len(pool.reservations) >= limits.max_live:
        return "max-live-workers"
    if reservation.dollars and not limits.has_dollar_limit:
        return "usd-unbudgeted"
    return "budget-exhausted" if is_cost_unknown or not pool.free.can_pay(reservation) else None
