import pytest

from smsnet import InputError
from smsnet.training.mixture import Sources
from smsnet.training.plan import plan_run
from smsnet.training.recipes import RECIPES, changed, parse_changes, read_recipe


def test_the_paper_recipe_drops_at_epochs_170_and_200():
    paper = RECIPES["paper"]
    total = paper.total_steps(2400)
    assert total == 25_000
    factors = [paper.rate_factor(step, step / total) for step in (0, 16_999, 17_000, 19_999, 20_000, 24_999)]
    assert factors == pytest.approx([1, 1, 0.1, 0.1, 0.01, 0.01])


def test_asking_for_epochs_lifts_the_least_length():
    assert RECIPES["fine-tune"].total_steps(160) > 100
    assert changed(RECIPES["fine-tune"], {"epochs": 2}).total_steps(160) == 20


def test_flags_beat_the_file_which_beats_the_recipe(dots, tmp_path):
    file = tmp_path / "mine.toml"
    file.write_bytes(b'\xef\xbb\xbfrecipe = "paper"\r\nepochs = 3\r\nbatch-size = 8\r\n[augment]\r\nrotation = 5\r\n')
    changes = parse_changes(["epochs=7", "stacks = huge", "input_size=128x64", "augment.scale=[1, 1.5]", "clip=none"])
    recipe = plan_run(Sources([dots]), str(file), changes).recipe
    assert (recipe.epochs, recipe.batch_size, recipe.learning_rate, recipe.stacks) == (7, 8, 2e-3, 8)
    assert (recipe.input_size, recipe.augment.rotation, recipe.augment.scale) == ((128, 64), 5, (1, 1.5))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("learning_rte = 1", "Did you mean learning_rate"),
        ("learning_rate = nan", "learning_rate is nan"),
        ("batch_size = 0", "batch_size is 0"),
        ("[augment]\nmirror = 2", "augment.mirror is 2"),
        ('encoder = "other"', "shuffle-gated"),
        ('recipe = "other"', "must be one of fast"),
        ("epochs: 3", "not valid UTF-8 TOML"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, text, message):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(InputError, match=rf"bad\.toml.*{message}"):
        read_recipe(str(tmp_path / "bad.toml"))
