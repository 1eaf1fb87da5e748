"""What a user would write in dface's place. Each loads only what it uses, since it is timed as a command too."""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
lazy import cv2
lazy import faiss
lazy import pandas as pd
lazy from sklearn.cluster import DBSCAN
lazy from sklearn.decomposition import PCA
lazy from sklearn.metrics import auc, roc_curve
lazy from sklearn.preprocessing import normalize
lazy from sklearn.svm import LinearSVC

lazy from benchmarks import pipelines
lazy from dface.recipe import make_recipe


def ingest(folder: str, out: str) -> None:
    files = sorted(Path(folder).rglob("*.jpg"))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        np.savez_compressed(out, names=list(map(str, files)), pixels=list(pool.map(_read_crop, files)))


def encode(faces: str, model: str, out: str) -> None:
    np.save(out, _describe(model, np.load(faces)))


def search(gallery: str, model: str, image: str) -> None:
    _, rows = faiss.read_index(f"{gallery}.faiss").search(_describe(model, _read_crop(image)[None]), 10)
    np.load(f"{gallery}-names.npy")[rows]


def search_all(gallery: str, out: str) -> None:
    vectors = np.load(f"{gallery}.npy")
    np.savez(out, *faiss.knn(vectors, vectors, 11, faiss.METRIC_INNER_PRODUCT))


def verify(gallery: str, pairs: str) -> None:
    vectors, names, listed = (
        np.load(f"{gallery}.npy"),
        pd.Index(np.load(f"{gallery}-names.npy")),
        pd.read_csv(pairs),
    )
    scores = np.vecdot(*(vectors[names.get_indexer(listed[side])] for side in "ab"))
    auc(*roc_curve(listed["same"], scores)[:2])


def group(gallery: str, out: str) -> None:
    np.save(out, DBSCAN(0.6, min_samples=1, metric="cosine").fit_predict(np.load(f"{gallery}.npy")))


def identify(manifest: str, out: str) -> None:
    faces = pd.read_csv(manifest)
    subjects, is_enrolled = faces["subject"].to_numpy(), faces["set"].eq("gallery").to_numpy()
    features = _patterns(faces["path"].tolist(), flip=True).reshape(len(faces), 2, -1)
    pca = PCA(min(is_enrolled.sum() - 1, 900), whiten=True, random_state=0).fit(features[is_enrolled, 0])
    vectors = normalize(pca.transform(features[:, 0])) + normalize(pca.transform(features[:, 1]))
    found = subjects[is_enrolled][(vectors[~is_enrolled] @ vectors[is_enrolled].T).argmax(axis=1)]
    Path(out).write_text(json.dumps({"rank1": np.mean(found == subjects[~is_enrolled])}))


def classify(manifest: str, out: str) -> None:
    faces, rng, accuracies = pd.read_csv(manifest), np.random.default_rng(0), []
    blocks, labels = _patterns(faces["path"].tolist(), flip=False)[:, 0].swapaxes(0, 1), faces["decade"]
    for _, tested in faces.groupby("fold"):
        train, test = faces.index.difference(tested.index), tested.index
        sample = rng.permutation(train)[:2000]
        # Through the covariance where that is the smaller matrix, which `PCA` would not choose itself.
        pca = PCA(0.4, whiten=True, svd_solver="covariance_eigh" if len(sample) > blocks.shape[2] else "full")
        vectors = normalize(np.hstack([pca.fit(block[sample]).transform(block) for block in blocks]))
        accuracies.append(LinearSVC().fit(vectors[train], labels[train]).score(vectors[test], labels[test]))
    Path(out).write_text(json.dumps({"accuracy": np.mean(accuracies)}))


def _patterns(files: list[str], flip: bool) -> np.ndarray:
    """The roots of the (face, view, block, word) histograms. LBP learns nothing, so they serve every fold."""
    pipeline = pipelines.PatternPipeline(make_recipe("lbp", flip=flip))

    def describe(start: int) -> np.ndarray:
        canvases = np.array([_read_crop(file) for file in files[start : start + 50]])
        return np.sqrt(np.stack(list(pipeline.histograms(canvases)), axis=2))

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return np.concatenate(list(pool.map(describe, range(0, len(files), 50))))


def _read_crop(file: Path | str) -> np.ndarray:
    window = cv2.resize(cv2.imread(str(file), cv2.IMREAD_GRAYSCALE), (81, 150), interpolation=cv2.INTER_AREA)
    return cv2.copyMakeBorder(window, 15, 15, 32, 32, cv2.BORDER_REFLECT_101)


def _describe(model: str, canvases: np.ndarray) -> np.ndarray:
    return pipelines.describe(Path(model), canvases)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
