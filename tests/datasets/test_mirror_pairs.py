import pytest
from hypothesis import given
from hypothesis import strategies as st

from smsnet.core.skeleton import COCO, FULL, MPII, Skeleton

HEAD = ["nose", "left_ear", "right_ear"]


@pytest.mark.parametrize(
    "pairs",
    [
        "LF_paw/RF_paw LH_paw/RH_paw",
        "paw_FL/paw_FR paw_RL/paw_RR",
        "LF/RF LR/RR",
        "lfpaw/rfpaw",
        "frontleftpaw/frontrightpaw pawleft/pawright",
        "forepaw_lt/forepaw_rt wingL/wingR",
        "Pfote_links/Pfote_rechts patte_gauche/patte_droite 左前足/右前足",
    ],
)
def test_sides_in_any_spelling_are_paired_and_printed(pairs):
    skeleton = Skeleton.from_names([*HEAD, *pairs.replace("/", " ").split()])
    assert skeleton.can_mirror
    assert skeleton.describe_mirroring().endswith(f": left_ear/right_ear, {pairs.replace(' ', ', ')}.")
    assert skeleton.sides[3:5] == ("left", "right")


@pytest.mark.parametrize(
    "names", ["LF_paw", "paw1 paw2", "near_hoof far_hoof", "pata_a pata_b", "bodypart1 bodypart2", "left_paw R_paw2"]
)
def test_joints_that_may_be_sided_and_have_no_pair_stop_all_mirroring(names):
    skeleton = Skeleton.from_names([*HEAD, *names.split()])
    assert not skeleton.can_mirror
    assert f"no opposite is known for {names.replace(' ', ', ')}." in skeleton.describe_mirroring()


def test_central_joints_need_no_pair():
    central = "tail_base tail_tip spine1 spine2 withers implant upper_lip lower_lip eye_center Hip LHip RHip"
    assert all(each.can_mirror for each in (Skeleton.from_names([*HEAD, *central.split()]), COCO, FULL, MPII))


def test_a_stated_order_is_trusted_unless_the_names_show_a_pair_that_it_lacks():
    assert Skeleton.from_names([*HEAD, "p_1", "p_2", "p_3"], mirror=[0, 2, 1, 5, 4, 3]).can_mirror
    assert not Skeleton.from_names([*HEAD, "LF_paw", "RF_paw"], mirror=[0, 2, 1, 3, 4]).can_mirror


@given(st.lists(st.text("lrLRf_1", min_size=1, max_size=3), min_size=1, max_size=12, unique=True))
def test_any_names_give_pairs_of_opposite_sides(names):
    skeleton = Skeleton.from_names(names)
    assert all({skeleton.sides[names.index(name)] for name in pair} == {"left", "right"} for pair in skeleton.pairs)


def test_a_skeletons_repr_is_what_stopped_runs_recorded():
    expected = "Skeleton(names=('a', 'L_b', 'R_b'), edges=(), mirror=(0, 2, 1), sigmas=(0.07, 0.07, 0.07))"
    assert repr(Skeleton.from_names(["a", "L_b", "R_b"])) == expected
