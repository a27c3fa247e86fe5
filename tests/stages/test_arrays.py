import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra import numpy as arrays

from vouchline.stages.arrays import pack, unpack
from vouchline.v1.voiceprint_pb2 import Arrays

KINDS = arrays.floating_dtypes() | arrays.integer_dtypes() | arrays.boolean_dtypes()


@given(arrays.arrays(KINDS, arrays.array_shapes(min_dims=0, min_side=0)))
def test_any_numeric_array_survives_a_message(array):
    message = Arrays()
    pack({"it": array.T}, message)
    back = unpack(Arrays.FromString(message.SerializeToString()))["it"]
    np.testing.assert_array_equal(back, array.T, strict=True)


def test_objects_never_enter_a_message():
    with pytest.raises(TypeError, match="object"):
        pack({"it": np.array([print])}, Arrays())
