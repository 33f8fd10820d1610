import dataclasses
import datetime
import decimal
import gzip
import io
import os
import pickle
import stat
import sys
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal, assert_equal

import fastclust as fc

FIXTURES = Path(__file__).parent / "fixtures"
FRAME = pd.DataFrame({"x": [0, 1, 2, 10, 11], "größe": [1, 1, 1, 3, 3]}, index=list("abcde"))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.npz"


def contents(model):
    return (model.matrix, model.names) if isinstance(model, fc.Dendrogram) else dataclasses.asdict(model)


def rewrite(path, **changes):
    with np.load(path) as file:
        arrays = {**file, **changes}
    np.savez(path, **{name: values for name, values in arrays.items() if values is not None})


@pytest.mark.parametrize(
    "make",
    [
        lambda: fc.kmeans(FRAME, 2),
        lambda: fc.kmeans(FRAME.to_numpy(), 2, metric="cosine"),
        lambda: fc.agglomerate(FRAME, "ward"),
        lambda: fc.agglomerate([[1.0]]),
    ],
)
def test_files_and_pickles_give_back_every_field(make, path):
    model = make()
    model.save(path)
    for other in fc.load(path), pickle.loads(pickle.dumps(model)):
        assert_equal(contents(other), contents(model))
        assert repr(other) == repr(model)


def test_a_fit_without_labels_still_predicts_by_column_name(path):
    fit = fc.kmeans(FRAME, 2)
    fit.save(path, labels=False)
    fc.load(path).save(path)
    loaded = fc.load(path)
    assert loaded.labels is None
    assert_array_equal(loaded.predict(FRAME[["größe", "x"]]), fit.labels)


def test_names_keep_their_types(path):
    names = ["1", 1, 1.5, None, True, ("a", (1, 2)), "nul\0", "\ud800", np.int8(3), datetime.date(2020, 1, 2)]
    names += [pd.Timestamp("2020-01-02 03:04+02:00"), pd.Interval(0, 1)]
    fc.Dendrogram(fc.agglomerate(np.arange(len(names))), names).save(path)
    assert fc.load(path).names == [*names[:-1], "(0, 1]"]


def test_files_of_version_1_stay_readable():
    fit, tree = fc.load(FIXTURES / "kmeans-v1.npz"), fc.load(FIXTURES / "dendrogram-v1.npz")
    assert fit.centers.tolist() == [[1, 1], [10.5, 3]]
    assert (fit.cost, fit.columns, fit.metric) == (2.5, ("x", "größe"), "sqeuclidean")
    assert fit.labels.tolist() == fit.predict(FRAME).tolist() == tree.cut(2).tolist() == [0, 0, 0, 1, 1]
    assert tree.names == list("abcde")


def test_the_path_is_used_as_it_is(tmp_path):
    fc.agglomerate(FRAME).save(str(tmp_path / "tree"))
    assert os.listdir(tmp_path) == ["tree"]


@pytest.mark.parametrize("error", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_old_file_and_nothing_else(path, monkeypatch, error):
    def fail(file):
        raise error

    fc.agglomerate(FRAME).save(path)
    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(error)):
        fc.kmeans(FRAME, 2).save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX modes and links")
def test_saving_again_keeps_the_mode_and_follows_a_link(path):
    fc.agglomerate(FRAME).save(path)
    path.chmod(0o600)
    link = path.with_name("link")
    link.symlink_to(path)
    fc.kmeans(FRAME, 2).save(link)
    assert fc.load(path).cost == 2.5
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_missing_place_is_named(tmp_path):
    for call in fc.load, fc.agglomerate(FRAME).save:
        with pytest.raises(FileNotFoundError, match=r"nowhere.tree\.npz"):
            call(tmp_path / "nowhere" / "tree.npz")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 3}, "format version 3.*newer fastclust"),
        ({"version": 0}, "damaged: its 'version'"),
        ({"format": None}, "not saved by fastclust"),
        ({"format": np.zeros(2, [("a", int)])}, "not saved by fastclust"),
        ({"centers": np.array([print], object)}, "damaged"),
        ({"kind": "forest"}, "damaged: kind"),
        ({"centers": None}, "damaged: it has no 'centers'"),
        ({"centers": np.zeros(2)}, "damaged: its 'centers' has dtype float64 and shape"),
        ({"centers": np.full((2, 2), np.nan)}, "'centers' has values from nan"),
        ({"centers": np.zeros((3, 2))}, "does not fit"),
        ({"labels": np.array([0, 2], np.int32)}, "names no centre"),
        ({"sizes": np.array([-5, 10])}, "'sizes' has values from -5"),
        ({"sizes": np.array([2, 3])}, "not the counts"),
        ({"cost": np.nan}, "'cost' has values from nan"),
        ({"cost": -1.0}, "'cost' has values"),
        ({"n_iter": -1}, "'n_iter' has values"),
        ({"history": np.array([3, np.nan])}, "'history' has values"),
        ({"restart_costs": np.array([-np.inf])}, "'restart_costs' has values"),
        ({"metric": "other"}, "damaged: metric"),
        ({"columns": np.frombuffer(b"7", np.uint8)}, "not a list"),
    ],
)
def test_a_foreign_or_newer_archive_is_refused(path, changes, message):
    fc.kmeans(FRAME, 2).save(path)
    rewrite(path, **changes)
    with pytest.raises(ValueError, match=message):
        fc.load(path)


def test_a_spoilt_fit_or_tree_is_not_saved(path):
    tree = fc.agglomerate(FRAME)
    tree.heights[0] = np.nan
    for model in tree, dataclasses.replace(fc.kmeans(FRAME, 2), cost=np.nan):
        with pytest.raises(ValueError, match="nan"):
            model.save(path)
    assert not path.exists()


@pytest.mark.parametrize("member", ["format", "centers", "other"])
@pytest.mark.parametrize("trick", ["compressed", "header"])
def test_a_file_takes_no_more_memory_than_its_size(path, member, trick):
    fc.kmeans(FRAME, 2).save(path)
    rewrite(path, **{member: None} | ({"format": None} if member == "other" else {}))
    compression, shape = (zipfile.ZIP_DEFLATED, (2, 500_000)) if trick == "compressed" else (0, (2, 10**11))
    with zipfile.ZipFile(path, "a", compression) as archive, archive.open(f"{member}.npy", "w") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": shape})
        file.write(bytes(8_000_000 if compression else 32))
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="damaged"):
            fc.load(path)
        assert tracemalloc.get_traced_memory()[1] < 2e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("model", [fc.kmeans(FRAME, 2), fc.agglomerate(FRAME)], ids=["fit", "tree"])
class TestPlaces:
    def test_bytes_paths_and_file_objects(self, model, path):
        model.save(os.fsencode(path))
        loaded, buffer = [fc.load(os.fsencode(path))], io.BytesIO()
        model.save(buffer)
        loaded.append(fc.load(buffer))
        for opener in open, gzip.open:
            with opener(path, "wb") as file:
                model.save(file)
            with opener(path, "rb") as file:
                loaded.append(fc.load(file))
                assert not file.closed
        assert_equal(list(map(contents, loaded)), [contents(model)] * 4)
        for call in model.save, fc.load:
            with pytest.raises(TypeError, match="binary mode"):
                call(io.StringIO())

    def test_the_second_of_two_in_a_stream_does_not_pass_for_the_first(self, model):
        buffer = io.BytesIO()
        model.save(buffer)
        model.save(buffer)
        with pytest.raises(ValueError, match="other data comes before"):
            fc.load(io.BytesIO(buffer.getvalue()))

    def test_a_folder_is_no_file(self, model, tmp_path):
        for name in "new/", "new/.", "":
            with pytest.raises(IsADirectoryError):
                model.save(f"{tmp_path}/{name}")
        assert not os.listdir(tmp_path)

    @pytest.mark.skipif(sys.platform == "win32", reason="POSIX pipes")
    def test_a_pipe_is_not_replaced_but_serves_when_opened(self, model, path):
        os.mkfifo(path)
        path.with_name("link").symlink_to(path)
        for place in path, path.with_name("link"):
            with pytest.raises(ValueError, match="not a regular file"):
                model.save(place)
        assert path.is_fifo()
        reading, writing = os.pipe()
        with open(writing, "wb") as file:
            model.save(file)
        with open(reading, "rb") as file:
            assert_equal(contents(fc.load(file)), contents(model))


@pytest.mark.parametrize(
    "names",
    [
        pd.interval_range(0, 2),
        pd.period_range("2020-01", periods=2, freq="M"),
        pd.to_timedelta([1, 2], "h"),
        pd.date_range("2020-01-01", periods=2, freq="ns", tz="UTC"),
        [datetime.time(1), datetime.time(2)],
        [decimal.Decimal("0.1"), decimal.Decimal(2)],
        [np.nan, 1.5],
        pd.MultiIndex.from_product([["a"], pd.interval_range(0, 2)]),
    ],
)
def test_a_loaded_model_knows_its_own_frame(names, path):
    frame = FRAME.set_axis(names, axis=1)
    fit = fc.kmeans(frame, 2)
    fit.save(path)
    assert_array_equal(fc.load(path).predict(frame.iloc[:, ::-1]), fit.labels)
    fc.agglomerate(frame.T).save(path)
    assert fc.load(path).reorder(frame.T.iloc[::-1]).leaves().tolist() == [0, 1]


def test_other_kinds_of_file_are_refused(path):
    for content in b"", b"x,y\n1,2\n", pickle.dumps(fc.agglomerate(FRAME)):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="not saved by fastclust"):
            fc.load(path)


@pytest.mark.parametrize("name", ["kmeans-v1.npz", "dendrogram-v1.npz"])
@given(data=st.data())
def test_damage_is_refused_or_changes_nothing(name, tmp_path_factory, data):
    content, path = bytearray((FIXTURES / name).read_bytes()), tmp_path_factory.getbasetemp() / "damaged.npz"
    place = data.draw(st.integers(0, len(content) - 1))
    path.write_bytes(content[:place])
    with pytest.raises(ValueError, match="cut short"):
        fc.load(path)
    content[place] ^= data.draw(st.integers(1, 255))
    path.write_bytes(content)
    try:
        loaded = fc.load(path)
    except ValueError as error:
        assert "damaged.npz" in str(error)
    else:
        assert_equal(contents(loaded), contents(fc.load(FIXTURES / name)))


def test_names_that_json_or_datetime_would_misread(path):
    names = [{"id": 1}, ({"date": 2},), np.timedelta64(5, "D"), pd.Timestamp("2020-01-02 03:04:05.123456789")]
    fc.Dendrogram(fc.agglomerate(np.arange(len(names))), names).save(path)
    assert fc.load(path).names == ["{'id': 1}", ("{'date': 2}",), "5 days", "2020-01-02 03:04:05.123456789"]


def test_a_fit_that_was_pickled_before_it_had_scales_can_be_saved(path):
    fit = fc.kmeans(FRAME, 2)
    for name in "scales", "origin", "missing", "dominant_column":
        del vars(fit)[name]
    fit.save(path)
    assert_array_equal(fc.load(path).predict(FRAME), fit.labels)
