import json
import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from PIL import Image
from sklearn.decomposition import PCA
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, normalize

import dface
from dface.errors import InputError, SettingError, StoreError
from dface.evaluation import blufr
from dface.evaluation.lists import feret_subject, read_adience, read_feret
from dface.pipeline import learn, products, sample, sweep
from dface.stores.store import Store
from tests.helpers import SMALL, SMALL_BEST, SMALL_OPTIONS


def evaluate(protocol, lfw, out, **options):
    return dface.evaluate(
        protocol, **{"images": lfw / "images", "lists": lfw / "lists"} | options, out=out, progress=False
    )


def report(out):
    return json.loads((out / "result.json").read_text())


def test_view_1_is_a_fit_on_the_training_people_and_a_verify(command, lfw, tmp_path):
    status, printed, _ = command(
        "evaluate",
        "lfw-view1",
        "--images",
        lfw / "images",
        "--lists",
        lfw / "lists",
        "--out",
        tmp_path / "e",
        "--json",
        *SMALL_OPTIONS,
    )
    for person in sorted((lfw / "images").iterdir())[:8]:
        shutil.copytree(person, tmp_path / "train" / person.name)
    dface.run(tmp_path / "train", tmp_path / "t", align="lfw", progress=False, **SMALL)
    dface.run(lfw / "images", tmp_path / "all", align="lfw", model=tmp_path / "t/model.zarr", progress=False)
    expected = dface.verify(tmp_path / "all/descriptors.zarr", lfw / "lists/pairsDevTest.txt")
    scores = pd.read_csv(tmp_path / "e/scores.csv")
    assert (status, list(scores)) == (0, ["fold", "a", "b", "same", "score"])
    np.testing.assert_allclose(scores["score"], expected["score"], atol=2e-3)
    assert json.loads(printed)["auc"] == pytest.approx(roc_auc_score(scores["same"], scores["score"]))


def test_view_1_also_measures_all_pairs_of_its_test_images(lfw, tmp_path):
    files = sorted((lfw / "images").glob("*/*"))
    people = np.arange(len(files)) // 4
    vectors = normalize(np.eye(12)[people] + np.random.default_rng(0).normal(0, 0.3, (len(files), 12)))
    names = [f"{file.parent.name}/{file.stem}.jpg" for file in files]
    evaluate("lfw-view1", lfw, tmp_path, descriptor=dict(zip(names, vectors, strict=True)))
    a, b = 32 + np.array(np.triu_indices(16, 1))  # the last four people are the test's
    scores, same = np.sum(vectors[a] * vectors[b], axis=1), people[a] == people[b]
    assert report(tmp_path)["all_pairs_auc"] == pytest.approx(roc_auc_score(same, scores))
    assert report(tmp_path)["all_pairs_tar"] == pytest.approx(np.mean(scores[same] > scores[~same].max()))


def test_a_view_2_sweep_is_one_labelled_dataset(lfw, tmp_path):
    result = evaluate("lfw-view2", lfw, tmp_path, coding=["hard", "soft"], components=["raw", 3, 8], **SMALL)
    assert dict(result["fold_auc"].sizes) == {"coding": 2, "components": 3, "fold": 3}
    scores = pd.read_csv(tmp_path / "scores.csv").query("coding == 'soft' and components == '3'")
    by_fold = [roc_auc_score(fold["same"], fold["score"]) for _, fold in scores.groupby("fold")]
    assert result["auc"].sel(coding="soft", components="3") == pytest.approx(np.mean(by_fold))
    xr.testing.assert_allclose(xr.open_zarr(tmp_path / "result.zarr", consolidated=False), result)
    assert report(tmp_path)["results"][4]["auc"] == pytest.approx(np.mean(by_fold))
    with pytest.raises(StoreError, match="results of lfw-view2"):
        evaluate("lfw-view1", lfw, tmp_path, **SMALL)


def test_blufr_keeps_what_its_rates_are_recomputed_from(lfw, tmp_path):
    evaluate("blufr", lfw, tmp_path, components=4, **SMALL)
    verified, identified = [], []
    for trial in (np.load(tmp_path / f"trials/{number}.npz") for number in (0, 1)):
        scores, same, enrolled = (
            trial["left"] @ trial["right"].T,
            trial["subject"][:, None] == trial["subject"],
            trial["in_gallery"],
        )
        upper = np.triu(np.ones_like(same), 1)
        impostors = np.sort(scores[upper & ~same])[::-1]
        verified.append(np.mean(scores[upper & same] >= impostors[round(0.1 * len(impostors)) - 1]))
        probes, is_known = scores[~enrolled][:, enrolled], same[~enrolled][:, enrolled]
        threshold = probes[~is_known.any(axis=1)].max()  # a tenth of 8 impostors rounds to one
        found = is_known[np.arange(len(probes)), probes.argmax(axis=1)] & (probes.max(axis=1) >= threshold)
        identified.append(found.sum() / is_known.sum())
    for name, rates in {"vr": verified, "dir": identified}.items():
        assert list(report(tmp_path)[name]) == ["0.001", "0.01", "0.1"]
        assert report(tmp_path)[name]["0.1"] == pytest.approx(np.mean(rates) - np.std(rates, ddof=1))
    with pytest.raises(SettingError, match="raw"):
        evaluate("blufr", lfw, tmp_path, components="raw")


def test_blufr_puts_joint_bayesian_in_place_of_self_training_unless_told(lfw, tmp_path):
    for settings, rounds in [({}, 0), ({"self_training": 1}, 1)]:
        evaluate("blufr", lfw, tmp_path, folds=1, components=4, straighten=False, **SMALL_BEST, **settings)
        assert report(tmp_path)["recipe"]["self_training"] == rounds


def test_no_held_out_image_reaches_the_straightening_or_self_training(lfw, tmp_path, monkeypatch):
    seen, options = [], SMALL_BEST | {"sample": 12, "workers": 1}
    straighten, refine = learn.learn_straightening, sweep.refine
    monkeypatch.setattr(learn, "learn_straightening", lambda *given: seen.append(given[0]) or straighten(*given))
    monkeypatch.setattr(sweep, "refine", lambda *given: seen.extend(given[:2]) or refine(*given))
    images = shutil.copytree(lfw / "images", tmp_path / "images")
    evaluate("lfw-view1", lfw, tmp_path / "first", images=images, **options)
    scores = pd.read_csv(tmp_path / "first/scores.csv")
    for name in {*scores["a"], *scores["b"]}:
        [file] = images.glob(f"{name.removesuffix('.jpg')}.*")
        Image.open(file).rotate(20).save(file)
    evaluate("lfw-view1", lfw, tmp_path / "second", images=images, **options)
    assert not np.allclose(pd.read_csv(tmp_path / "second/scores.csv")["score"], scores["score"], atol=0.01)
    assert [len(array) > 0 for array in seen] == [True] * 6
    for first, second in zip(seen[:3], seen[3:], strict=True):
        np.testing.assert_allclose(first, second, atol=1e-4)


@pytest.mark.parametrize("protocol", ["lfw-view1", "lfw-view2", "blufr", "identify", "classify"])
def test_no_held_out_image_reaches_any_fit(lfw, tmp_path, monkeypatch, protocol):
    """Other pixels in the held-out images must leave all that the first fold learns just as it was."""
    learnt, watched = [], set()

    def spy(owner, name, pick):
        function = getattr(owner, name)

        def call(*arguments):
            watched.add(name)
            learnt[-1].append(np.array(pick(*arguments)))
            return function(*arguments)

        monkeypatch.setattr(owner, name, call)

    spy(sample, "make_coder", lambda filters, codebook, *_: np.r_[filters.ravel(), codebook.ravel()])
    for module in (sweep.wpca, products):
        spy(module, "decompose", lambda gram, *_: gram)
    spy(sweep.wpca, "decompose_block", lambda features, _: features)
    spy(blufr.JointBayesian, "fit", lambda metric, vectors, labels: vectors)
    options = (
        SMALL | {"align": "lfw", "folds": 1, "workers": 1} | ({"components": 4} if protocol == "blufr" else {})
    )
    images = shutil.copytree(lfw / "images", tmp_path / "images")
    if protocol == "classify":
        files = sorted(images.rglob("*.png"))
        images = images / "faces.csv"
        pd.DataFrame({"path": files, "group": np.arange(48) // 24}).to_csv(images, index=False)
        options["label"] = "group"

    learnt.append([])
    evaluate(protocol, lfw, tmp_path / "first", images=images, **options)
    if protocol == "blufr":
        held_out = np.load(tmp_path / "first/trials/0.npz")["name"]
    else:
        scores = pd.read_csv(tmp_path / "first/scores.csv")
        held_out = scores[scores.columns.intersection(["a", "b", "probe", "name"])].to_numpy().ravel()
    for name in set(held_out):
        file = (tmp_path / "images" / name).with_suffix(".png")
        Image.open(file).rotate(90).save(file)
    learnt.append([])
    evaluate(protocol, lfw, tmp_path / "second", images=images, **options)

    digests = [Store.at(tmp_path / run / "faces.zarr").read("digest") for run in ("first", "second")]
    assert np.count_nonzero(digests[0] != digests[1]) == len(set(held_out)) > 0
    assert watched >= {"make_coder", "decompose_block" if protocol == "classify" else "decompose"}
    assert sorted(part.tobytes() for part in learnt[0]) == sorted(part.tobytes() for part in learnt[1])


def test_missing_images_are_named_before_any_work(lfw, tmp_path):
    images = shutil.copytree(lfw / "images", tmp_path / "images")
    lost = sorted(images.rglob("*.png"))[5]
    lost.unlink()
    with pytest.raises(InputError, match=rf"1 of the 48 .*{lost.stem}.*distributed by"):
        evaluate("lfw-view2", lfw, tmp_path / "out", images=images)
    assert not (tmp_path / "out").exists()
    lost.write_bytes(b"")
    with pytest.raises(InputError, match=rf"can't be used: .*{lost.stem}"):
        evaluate("lfw-view2", lfw, tmp_path / "out", images=images)


def test_a_transformer_takes_the_descriptors_place(lfw, tmp_path):
    eigenfaces = make_pipeline(
        FunctionTransformer(lambda faces: faces.reshape(len(faces), -1) / 255), PCA(6, svd_solver="full")
    )
    evaluate("lfw-view1", lfw, tmp_path, descriptor=eigenfaces)
    faces = dface.open(tmp_path / "faces.zarr").load()
    vectors = dict(
        zip(
            faces["name"].values,
            eigenfaces.fit(faces["pixels"].values[:32]).transform(faces["pixels"].values),
            strict=True,
        )
    )
    scores = pd.read_csv(tmp_path / "scores.csv")
    cosines = [
        vectors[a] @ vectors[b] / np.linalg.norm(vectors[a]) / np.linalg.norm(vectors[b])
        for a, b in scores[["a", "b"]].to_numpy()
    ]
    np.testing.assert_allclose(scores["score"], cosines, atol=1e-4)


@pytest.mark.parametrize("form", ["mapping", "frame", "array"])
@pytest.mark.parametrize(("protocol", "metric"), [("lfw-view2", "auc"), ("identify", "rank1")])
def test_embeddings_by_name_need_no_images(lfw, tmp_path, form, protocol, metric):
    names = [str(file.relative_to(lfw / "images")) for file in sorted((lfw / "images").rglob("*.png"))]
    perfect = pd.DataFrame(np.repeat(np.eye(12), 4, axis=0), names).sample(frac=1, random_state=0)
    embeddings = {
        "mapping": dict(zip(perfect.index, perfect.to_numpy(), strict=True)),
        "frame": perfect,
        "array": xr.DataArray(
            perfect.to_numpy().T, dims=["component", "face"], coords={"name": ("face", list(perfect.index))}
        ),
    }[form]
    assert evaluate(protocol, lfw, tmp_path, images=None, descriptor=embeddings)[metric] == 1


@pytest.mark.parametrize("protocol", ["lfw-view1", "lfw-view2"])
def test_without_lists_of_people_the_fit_takes_the_images_of_the_training_pairs(lfw, tmp_path, protocol):
    """Here the pairs name every image of their people, so the scores are the same."""
    lists = shutil.copytree(lfw / "lists", tmp_path / "lists", ignore=shutil.ignore_patterns("people*"))
    usual = evaluate(protocol, lfw, tmp_path / "usual", preset="lbp", folds=1)
    by_pairs = evaluate(protocol, lfw, tmp_path / "pairs", preset="lbp", folds=1, lists=lists)
    assert (by_pairs.attrs["trained_on"], "trained_on" in usual.attrs) == ("pairs", False)
    assert (tmp_path / "pairs/scores.csv").read_text() == (tmp_path / "usual/scores.csv").read_text()


def test_identify_ranks_probes_and_rejects_impostors(lfw, tmp_path):
    result = evaluate("identify", lfw, tmp_path, align="lfw", folds=2, **SMALL)
    scores = pd.read_csv(tmp_path / "scores.csv")
    known = scores[scores["rank"] > 0]
    is_right = known["probe"].str.partition("/")[0] == known["best_match"].str.partition("/")[0]
    assert result["rank1"] == pytest.approx(is_right.groupby(known["fold"]).mean().mean())
    rates = []
    for _, fold in scores.groupby("fold"):
        impostors = fold.loc[fold["rank"] == 0, "score"]
        threshold = impostors.nlargest(int(0.1 * len(impostors) + 0.5)).min()
        rates.append(((fold["rank"] == 1) & (fold["score"] >= threshold)).sum() / (fold["rank"] > 0).sum())
    assert result["dir"].sel(far=0.1) == pytest.approx(np.mean(rates))
    assert 0 < np.mean(rates) < result["rank1"] <= result["cmc"].sel(rank=5)


def test_classify_keeps_a_persons_faces_in_one_fold(lfw, tmp_path):
    files = sorted((lfw / "images").rglob("*.png"))
    pd.DataFrame({"path": files, "Hair Colour": np.arange(48) // 24}).to_csv(tmp_path / "faces.csv", index=False)
    evaluate(
        "classify",
        lfw,
        tmp_path / "out",
        images=tmp_path / "faces.csv",
        align="lfw",
        label="Hair Colour",
        preset="lbp",
    )
    scores = pd.read_csv(tmp_path / "out/scores.csv")
    assert (len(scores), scores["fold"].nunique()) == (48, 5)
    assert scores.groupby(scores["name"].str.rpartition("/")[0])["fold"].nunique().max() == 1


def textures(count, size):
    small = np.random.default_rng(0).integers(256, size=(count, size[1] // 8, size[0] // 8), dtype=np.uint8)
    return [Image.fromarray(image).resize(size, Image.Resampling.BICUBIC) for image in small]


def test_feret_on_the_real_lists_with_generated_images(data, out, tmp_path):
    lists = read_feret(data / "lists")
    stems = sorted({*lists.gallery, *(stem for stems in lists.probes.values() for stem in stems)})
    subjects = sorted(set(map(feret_subject, stems)))
    looks = dict(zip(subjects, textures(len(subjects), (256, 256)), strict=True))
    (tmp_path / "images").mkdir()
    for stem in stems:
        # A subject's texture is pinned to the listed eyes, so that only a right alignment finds it again.
        left, right = lists.landmarks.loc[stem].to_numpy()[:4].reshape(2, 2) @ (1, 1j)
        turn = 46 / (right - left)
        shift = 105 + 110j - turn * left
        mapping = (turn.real, -turn.imag, shift.real, turn.imag, turn.real, shift.imag)
        image = looks[feret_subject(stem)].transform(
            (256, 384), Image.Transform.AFFINE, mapping, Image.Resampling.BILINEAR
        )
        image.save(tmp_path / "images" / f"{stem}.jpg")
    result = dface.evaluate(
        "feret",
        images=tmp_path / "images",
        lists=data / "lists",
        out=tmp_path / "out",
        from_model=out / "model.zarr",
        coding="hard",
        progress=False,
    )
    assert result["rank1_by_set"].sel(set=["fb", "fc", "dup1", "dup2"]).min() > 0.9
    recipe = report(tmp_path / "out")["recipe"]
    assert (recipe["components"], recipe["lighting"], recipe["flip"]) == (1195, "tan-triggs", False)


def test_adience_on_the_real_lists_with_generated_images(data, tmp_path):
    faces, rng = read_adience(data / "lists").drop_duplicates("name"), np.random.default_rng(0)
    looks = dict(zip(faces["age_group"].unique(), np.array(textures(8, (24, 40))), strict=True))
    for name, group in faces[["name", "age_group"]].to_numpy():
        (tmp_path / "aligned" / name).parent.mkdir(parents=True, exist_ok=True)
        noisy = looks[group] * 0.7 + rng.uniform(0, 70, (40, 24))
        Image.fromarray(noisy.astype(np.uint8)).save(tmp_path / "aligned" / name)
    result = dface.evaluate(
        "adience",
        images=tmp_path / "aligned",
        lists=data / "lists",
        out=tmp_path / "out",
        align="crop",
        preset="lbp",
        sample=100,
        variance=0.3,
        folds=2,
        progress=False,
    )
    assert result["accuracy"] > 0.9
    tested = pd.read_csv(tmp_path / "out/scores.csv")
    assert set(tested.query("fold == 1")["name"]) == set(faces.query("fold == 1")["name"])
