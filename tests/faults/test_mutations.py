from collections import Counter
from random import Random

import pytest

from tests.faults.mutations import READERS


@pytest.mark.usefixtures("samples")
@pytest.mark.parametrize(("reader", "count"), [("facts", 30), ("mir", 30), ("bc", 40), ("ll", 8), ("ir-json", 100)])
def test_damage_gives_a_result_or_a_refusal(reader, count):
    case = READERS[reader](1)
    outcomes = Counter(case(Random(seed)) for seed in range(count))
    # Findings stand without their MIR.
    assert set(outcomes) == ({"read"} if reader == "mir" else {"read", "refused"})
