import contextlib

import pytest
import tomli_w
from hypothesis import given
from hypothesis import strategies as st

from vouchline.errors import InvalidInput, NotConfigured, NotFound
from vouchline.systems.assembly import assemble
from vouchline.systems.library import installed_recipes, load_system, read_recipe, scoring_hash
from vouchline.systems.recipe import Fusion, Recipe, Step

SMALL = """
[features.cepstra]
plugin = "mfcc"
bands = 24
[score.codebook]
plugin = "vq"
inputs = ["cepstra"]
[fusion.free]
weights = { codebook = 1.0 }
calibration = { scale = 2.0, offset = 1.0 }
"""


@pytest.fixture
def recipe(tmp_path):
    (tmp_path / "small.toml").write_text(SMALL)

    def write(text):
        (tmp_path / "mine.toml").write_text(text)
        return str(tmp_path / "mine.toml")

    return write


@pytest.mark.parametrize("name", [name for name in installed_recipes() if name[0] != "_"])
def test_every_built_in_recipe_ships_calibrated(name):
    assert all(fusion.calibration for fusion in read_recipe(name).fusion.values())


def test_a_recipe_extends_another_key_by_key(recipe):
    mine = read_recipe(recipe('extends = "small.toml"\nfeatures.cepstra.deltas = 2'))
    assert mine.features["cepstra"].settings == {"bands": 24, "deltas": 2}


def test_a_step_with_another_plugin_starts_afresh(recipe):
    mine = read_recipe(recipe('extends = "small.toml"\nfeatures.cepstra.plugin = "lpc"'))
    assert mine.features["cepstra"].settings == {}


@pytest.mark.parametrize(
    ("change", "kept"),
    [
        ('description = "The same"', True),
        ("features.cepstra.bands = 30", False),
        ("fusion.free.weights.codebook = 3.0", False),
        ("augment = 1", False),
    ],
)
def test_a_calibration_is_inherited_only_while_the_scores_are_unchanged(recipe, change, kept):
    mine = read_recipe(recipe(f'extends = "small.toml"\n{change}'))
    assert bool(mine.fusion["free"].calibration) == kept


def test_a_system_s_id_follows_its_model_s_content(recipe, tmp_path):
    path = recipe('extends = "small.toml"\nscore.codebook.model = "m.npz"')
    ids = []
    for content in (b"one", b"two", b"one"):
        (tmp_path / "m.npz").write_bytes(content)
        ids.append(load_system(path)[0].id)
    assert ids[0] == ids[2] != ids[1]


def test_a_calibration_is_refused_once_the_model_that_it_was_fitted_to_changes(recipe, tmp_path):
    (tmp_path / "base.toml").write_text('extends = "small.toml"\nscore.codebook.model = "m.npz"')
    (tmp_path / "m.npz").write_bytes(b"one")
    fitted_to = scoring_hash(load_system(str(tmp_path / "base.toml"))[0].recipe)
    path = recipe(
        f'extends = "base.toml"\nfitted_to = "{fitted_to}"\n'
        "fusion.free.calibration = { scale = 3.0, offset = 0.0 }"
    )
    assert load_system(path)[0].recipe.fusion["free"].calibration.scale == 3
    (tmp_path / "varied.toml").write_text('extends = "mine.toml"\naugment = 1')
    assert not load_system(str(tmp_path / "varied.toml"))[0].recipe.fusion["free"].calibration
    (tmp_path / "m.npz").write_bytes(b"two")
    with pytest.raises(NotConfigured, match="fitted to other steps or models"):
        load_system(path)


@pytest.mark.parametrize(
    ("change", "error", "named"),
    [
        ('score.codebook.inputs = ["cepstrum"]', InvalidInput, "cepstrum"),
        ("fusion.free.weights.cepstra = 1.0", InvalidInput, "gives no score"),
        ("fusion.free.weights.codebook = 0", InvalidInput, "no weights"),
        ("agument = 2", InvalidInput, "agument"),
        ('shortlist = "cepstra"', InvalidInput, "shortlist"),
        ('score.codebook.model = "gone.npz"', NotConfigured, "gone.npz"),
        ('score.codebook.model = "$EMBEDDING_MODEL"', NotConfigured, "VOUCHLINE_EMBEDDING_MODEL"),
    ],
)
def test_a_mistake_in_a_recipe_is_named(recipe, change, error, named):
    with pytest.raises(error, match=named):
        load_system(recipe(f'extends = "small.toml"\n{change}'))


def test_a_recipe_cannot_extend_itself(recipe):
    with pytest.raises(InvalidInput, match="extends itself"):
        read_recipe(recipe('extends = "mine.toml"'))


def test_an_unknown_system_plugin_or_setting_is_named():
    with pytest.raises(NotFound, match="nonesuch"):
        read_recipe("nonesuch")
    with pytest.raises(NotConfigured, match=r"nonesuch.*mfcc"):
        assemble("features", Step(plugin="nonesuch"), None)
    with pytest.raises(InvalidInput, match=r"bandz.*bands"):
        assemble("features", Step(plugin="mfcc", bandz=3), None)


KEYS = st.sampled_from(
    [*Recipe.model_fields, *Step.model_fields, *Fusion.model_fields, "free", "cepstra", "codebook"]
)
VALUES = st.recursive(
    KEYS | st.integers(-2, 2) | st.floats() | st.booleans(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)


@given(st.dictionaries(KEYS, VALUES, max_size=3))
def test_any_document_gives_a_recipe_that_can_score_or_a_clear_error(tmp_path_factory, document):
    folder = tmp_path_factory.getbasetemp()
    (folder / "small.toml").write_text(SMALL)
    (folder / "any.toml").write_text(tomli_w.dumps({"extends": "small.toml"} | document))
    with contextlib.suppress(InvalidInput):
        recipe = read_recipe(str(folder / "any.toml"))
        assert recipe.features
        assert recipe.score
