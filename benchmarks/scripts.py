"""What a user would write in dface's place. Each imports only what it needs, since it is timed as a command too."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np


def ingest(folder: str, out: str) -> None:
    files = sorted(Path(folder).rglob("*.jpg"))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        np.savez_compressed(out, names=list(map(str, files)), pixels=list(pool.map(_read_crop, files)))


def encode(faces: str, model: str, out: str) -> None:
    np.save(out, _describe(model, np.load(faces)))


def search(gallery: str, model: str, image: str) -> None:
    import faiss

    _, rows = faiss.read_index(f"{gallery}.faiss").search(_describe(model, _read_crop(image)[None]), 10)
    np.load(f"{gallery}-names.npy")[rows]


def search_all(gallery: str, out: str) -> None:
    import faiss

    vectors = np.load(f"{gallery}.npy")
    np.savez(out, *faiss.knn(vectors, vectors, 11, faiss.METRIC_INNER_PRODUCT))


def verify(gallery: str, pairs: str) -> None:
    import pandas as pd
    from sklearn.metrics import auc, roc_curve

    vectors, names, listed = (
        np.load(f"{gallery}.npy"),
        pd.Index(np.load(f"{gallery}-names.npy")),
        pd.read_csv(pairs),
    )
    scores = np.vecdot(*(vectors[names.get_indexer(listed[side])] for side in "ab"))
    auc(*roc_curve(listed["same"], scores)[:2])


def group(gallery: str, out: str) -> None:
    from sklearn.cluster import DBSCAN

    np.save(out, DBSCAN(0.6, min_samples=1, metric="cosine").fit_predict(np.load(f"{gallery}.npy")))


def _read_crop(file: Path | str) -> np.ndarray:
    import cv2

    window = cv2.resize(cv2.imread(str(file), cv2.IMREAD_GRAYSCALE), (81, 150), interpolation=cv2.INTER_AREA)
    return cv2.copyMakeBorder(window, 15, 15, 32, 32, cv2.BORDER_REFLECT_101)


def _describe(model: str, canvases: np.ndarray) -> np.ndarray:
    from benchmarks import pipelines

    return pipelines.describe(Path(model), canvases)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
