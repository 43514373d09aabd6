import random

import pytest

from subsched_dagster.stages.train.bisecting import RedBase, allowance, narrowed, sort_out


def sorted_out(size, clashes, needs=()):
    """Each clash is a set of changes that fails. Return the innocent, the culprits and the gates that it took."""
    gated = set()

    def passes(changes):
        gated.add(tuple(changes))
        return not any(clash <= set(changes) for clash in clashes)

    def couple(changes):
        kept = []
        for change in changes:
            kept += [change] * (dict(needs).get(change) in (None, *kept))
        return kept

    return *sort_out(range(size), passes, couple), gated


def test_a_green_batch_costs_one_gate():
    assert sorted_out(8, []) == (list(range(8)), [], {tuple(range(8))})


@pytest.mark.parametrize("size", range(2, 34))
def test_a_culprit_stays_within_its_allowance_wherever_it_is(size):
    for place in range(size):
        innocent, [culprit], gated = sorted_out(size, [{0, place}])
        assert (culprit.change, culprit.ahead) == (place, list(range(place)))
        assert innocent == [each for each in range(size) if each != place]
        assert len(gated) <= 1 + allowance(size)


def test_any_clashes_leave_a_batch_that_was_gated_green():
    chance = random.Random(21)
    for _ in range(500):
        size = chance.randint(2, 16)
        clashes = [set(chance.sample(range(size), chance.choice([1, 2, 2]))) for _ in range(chance.randint(1, 4))]
        innocent, culprits, gated = sorted_out(size, clashes)
        assert tuple(innocent) in gated
        assert not any(clash <= set(innocent) for clash in clashes)
        assert sorted([*innocent, *(each.change for each in culprits)]) == list(range(size))
        assert all(any(clash <= {*each.ahead, each.change} for clash in clashes) for each in culprits)
        assert len(gated) <= 1 + allowance(size) * len(culprits)


def test_what_builds_on_a_culprit_stays_behind_without_blame():
    innocent, culprits, _ = sorted_out(4, [{0, 1}], needs={2: 1})
    assert (innocent, [each.change for each in culprits]) == ([0, 3], [1])


@pytest.mark.parametrize("size", [0, 1, 8])
def test_a_red_base_blames_no_change(size):
    with pytest.raises(RedBase):
        sorted_out(size, [set()])


def test_a_search_that_runs_out_of_gates_keeps_the_partner_among_its_suspects():
    answers = iter([False, None])
    assert narrowed("abcdefgh", lambda _: next(answers)) == "efgh"
    assert narrowed("abcdefgh", lambda suspect: suspect >= "f") == "f"
