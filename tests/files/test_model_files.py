import errno
import io
import json
import os
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError
from truth import KERNELS, gram

from kernspace import KernelPCA, load
from kernspace.persistence.atomic import replacing


@pytest.fixture
def saved(rng, tmp_path):
    KernelPCA().fit(rng.normal(size=(30, 3))).save(tmp_path / "model.ks")
    return tmp_path / "model.ks"


def rewrite(path, name, change, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    members[name] = change(members[name])
    with zipfile.ZipFile(path, "w", compression) as archive:
        for member, content in members.items():
            archive.writestr(member, content)


@pytest.mark.parametrize("solver", ["exact", "subset"])
@pytest.mark.parametrize("kernel", KERNELS)
def test_a_model_comes_back_whole(rng, tmp_path, kernel, solver):
    X = pd.DataFrame(rng.normal(size=(60, 3)), columns=["a", "µ", "c"])
    model = KernelPCA(np.int64(2), kernel=kernel, solver=solver, standardize=True)
    model.set_output(transform="pandas").fit(X).save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert loaded.get_params() == model.get_params()
    assert loaded.transform(X).equals(model.transform(X))
    assert loaded.denoise(X).equals(model.denoise(X))


def test_sparse_landmarks_come_back(rng, tmp_path):
    X = sparse.random_array((50, 5000), density=0.01, rng=rng).tocsr()
    model = KernelPCA().fit(X)
    model.save(tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 100_000
    assert_array_equal(load(tmp_path / "model").transform(X), model.transform(X))


def test_a_callable_kernel_is_handed_back(rng, tmp_path):
    X = rng.normal(size=(30, 3))
    model = KernelPCA(kernel=gram).fit(X)
    model.save(tmp_path / "model")
    with pytest.raises(ValueError, match=r"load\(path, kernel=gram\)"):
        load(tmp_path / "model")
    assert_array_equal(load(tmp_path / "model", kernel=gram).transform(X), model.transform(X))


def test_an_unfitted_model_is_not_saved(tmp_path):
    with pytest.raises(NotFittedError):
        KernelPCA().save(tmp_path / "model")


def test_a_full_disk_leaves_the_old_file(saved, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    model, before = load(saved), saved.read_bytes()
    monkeypatch.setattr(np.lib.format, "write_array", full)
    with pytest.raises(OSError, match=r"No space.*model\.ks"):
        model.save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_cut_foreign_and_newer_files_are_refused(saved):
    whole = saved.read_bytes()
    rewrite(saved, "header.json", lambda x: json.dumps(json.loads(x) | {"format_version": 99}))
    newer, foreign = saved.read_bytes(), io.BytesIO()
    np.savez(foreign, a=np.ones(3))
    for content, message in [
        (newer, "newer format 99"),
        (whole[: len(whole) // 2], "cut short"),
        (b"a,b\n1,2\n", "not a model file"),
        (b"", "not a model file"),
        (foreign.getvalue(), "not a kernspace model"),
    ]:
        saved.write_bytes(content)
        with pytest.raises(ValueError, match=message):
            load(saved)


def test_false_sizes_are_caught_before_allocating(saved):
    rewrite(
        saved, "0.npy", lambda x: x.replace(b"(30, 3), }" + b" " * 11, b"(9999999999999, 3), }")
    )
    with pytest.raises(ValueError, match="declared size"):
        load(saved)
    rewrite(saved, "0.npy", lambda x: x + bytes(10**7), zipfile.ZIP_DEFLATED)
    with pytest.raises(ValueError, match="declares more"):
        load(saved)


def test_a_file_can_name_only_our_own_classes(saved):
    rewrite(saved, "header.json", lambda x: x.replace(b'"kernel_pca"', b'"import_module"'))
    with pytest.raises(ValueError, match="damaged"):
        load(saved)


def test_a_subclass_is_told_how_else_to_save(tmp_path):
    class Mine(KernelPCA):
        pass

    with pytest.raises(TypeError, match=r"Mine is a subclass.*pickle"):
        Mine().fit(np.eye(3)).save(tmp_path / "model.ks")
    assert not list(tmp_path.iterdir())


def test_a_file_that_is_replaced_while_it_is_read_still_loads(rng, tmp_path, monkeypatch):
    path, smaller = tmp_path / "model.ks", tmp_path / "smaller.ks"
    KernelPCA().fit(rng.normal(size=(500, 3))).save(path)
    KernelPCA().fit(rng.normal(size=(10, 3))).save(smaller)
    open_archive = zipfile.ZipFile

    def replace_and_open(file):
        smaller.replace(path)
        return open_archive(file)

    monkeypatch.setattr(zipfile, "ZipFile", replace_and_open)
    assert load(path).n_samples_seen_ == 500


def test_a_save_removes_what_a_killed_writer_left_and_spares_a_living_one(saved):
    writer = (
        "import os, pathlib, sys; from kernspace.persistence.atomic import replacing\n"
        "with replacing(pathlib.Path(sys.argv[1])): os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", writer, saved], check=True)
    (left,) = saved.parent.glob(".*")
    model = load(saved)
    with replacing(saved) as in_use:
        model.save(saved)
        assert list(saved.parent.glob(".*")) == [in_use] != [left]


def test_a_temporary_of_another_machine_is_removed_only_when_it_is_old(saved):
    old, new = (saved.with_name(f".00000000-{pid}-abcdef.{saved.name}") for pid in (1, 999_999_999))
    new.touch()
    old.touch()
    os.utime(old, (0, 0))
    load(saved).save(saved)
    assert list(saved.parent.glob(".*")) == [new]
