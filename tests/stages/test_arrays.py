import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra import numpy as arrays

from vouchline.stages.arrays import frozen, pack, unpack
from vouchline.v1.voiceprint_pb2 import Arrays

KINDS = arrays.floating_dtypes() | arrays.integer_dtypes() | arrays.boolean_dtypes()


@given(arrays.arrays(KINDS, arrays.array_shapes(min_dims=0, min_side=0)))
def test_any_numeric_array_survives_a_message(array):
    message = Arrays()
    pack({"it": array.T}, message)
    back = unpack(Arrays.FromString(message.SerializeToString()))["it"]
    np.testing.assert_array_equal(back, array.T, strict=True)


@given(arrays.arrays(KINDS, arrays.array_shapes(min_dims=0, min_side=0)))
def test_an_array_that_skips_the_message_is_as_if_it_had_not(array):
    seen = frozen({"it": array.T})["it"]
    np.testing.assert_array_equal(seen, array.T, strict=True)
    assert (seen.flags.c_contiguous, seen.flags.writeable) == (True, False)
    assert array.flags.writeable


def test_objects_never_enter_a_message():
    with pytest.raises(TypeError, match="object"):
        pack({"it": np.array([print])}, Arrays())
