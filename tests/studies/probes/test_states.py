import itertools

import numpy as np
import pytest

from tfmtmd.studies.probes.states import States
from tfmtmd.text.spans import Span


def legal_paths(states, allowed):
    for path in map(np.array, itertools.product(*map(np.flatnonzero, allowed))):
        moves = states.transitions[path[:-1], path[1:]]
        if states.starts[path[0]] and moves.all() and states.ends[path[-1]]:
            yield path


def agreeing(states, spans, length):
    return list(legal_paths(states, states.agreeing([spans], np.array([0, length]))))


def test_only_the_border_between_two_scopes_is_latent():
    states, spans = States.of_scopes(["+", "-"], False), [Span(1, 3, "+"), Span(5, 6, "-")]
    paths = agreeing(states, spans, 7)
    assert sorted("".join(states.labels[path]) for path in paths) == [
        "+++++--",
        "++++---",
        "+++----",
    ]
    assert all(states.spans(path) == spans for path in paths)


@pytest.mark.parametrize("may_be_empty", [False, True])
def test_a_sentence_without_a_target_needs_a_state_of_its_own(may_be_empty):
    assert len(agreeing(States.of_scopes(["+", "-"], may_be_empty), [], 3)) == may_be_empty


@pytest.mark.parametrize("states", [States.of_spans("AB"), States.of_scopes("AB", True)])
def test_every_legal_path_agrees_with_its_own_spans(states):
    paths = list(legal_paths(states, np.ones((3, len(states.roles)), bool)))
    # With two labels, three tokens can be annotated in 41 ways.
    assert len({tuple(states.spans(path)) for path in paths}) == 41
    for path in paths:
        assert states.agreeing([states.spans(path)], np.array([0, 3]))[range(3), path].all()
