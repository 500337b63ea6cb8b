import io
import os
import re
import signal
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from kernspace import KernelPCA, Tracker
from kernspace.media.video import open_clip, video_writer
from kernspace.tables.true_boxes import read_true_boxes
from kernspace.tracking.boxes import overlap

BOX = "20,30,32,36"
SIDES = ["x", "y", "w", "h"]


def write_video(path, frames, rotation=0, hflip=False, vflip=False, **options):
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream("h264", 10, {"preset": "ultrafast", "crf": "15"})
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        stream.set_display_rotation(rotation, hflip=hflip, vflip=vflip)
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        container.mux(stream.encode(None))


def encode(container, codec, stored_as, frames, given_as):
    stream = container.add_stream(codec, 10)
    stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
    stream.codec_context.pix_fmt = stored_as
    for frame in frames:
        container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format=given_as)))
    container.mux(stream.encode(None))


def write_folder(name, frames):
    Path(name).mkdir()
    for number, frame in enumerate(frames, start=1):
        Image.fromarray(frame).save(f"{name}/frame{number}.png", compress_level=0)


def frames_of(path):
    with open_clip(Path(path)) as clip:
        return list(clip.frames)


@pytest.fixture
def walk(run, scene):
    frames, boxes = scene.walk(30)
    write_video("walk.mp4", frames, movflags="faststart")
    return frames, boxes


def test_boxes_go_to_standard_output(run, walk):
    status, out, err = run("track", "walk.mp4", "--box", BOX)
    table = pd.read_csv(io.StringIO(out))
    assert status == 0
    assert list(table) == ["frame", *SIDES, "confidence", "lost"]
    assert table["frame"].tolist() == list(range(1, 31))
    assert overlap(table[SIDES], walk[1]).min() > 0.85
    assert "Tracked 30 frames" in err


def test_a_folder_is_read_in_natural_order_and_gives_the_librarys_boxes(run, scene):
    frames, boxes = scene.walk(60)
    frames[12:15] = [scene.frame()] * 3
    write_folder("frames", frames)
    Path("frames/notes.txt").write_text("not a frame")
    Path("frames/._frame1.png").write_text("left by another system")
    status, _, err = run("track", "frames", "--box", BOX, "-o", "frames/boxes.csv")
    tracker, table = Tracker(frames[0], boxes[0]), pd.read_csv("frames/boxes.csv")
    expected = [tracker.update(frame).box for frame in frames[1:]]
    assert status == 0
    assert table[SIDES].to_numpy()[1:] == pytest.approx(np.array(expected), abs=0.006)
    assert table["frame"][table["lost"] == 1].tolist() == [13, 14, 15]
    assert "lost in 3" in err


def test_the_annotated_copy_has_the_box_in_every_frame(run, walk):
    assert run("track", "walk.mp4", "--box", BOX, "--video", "out.mp4").status == 0
    with open_clip(Path("out.mp4")) as clip:
        assert clip.rate == 10
        for frame, (x, y, w, h) in zip(clip.frames, walk[1].round().astype(int), strict=True):
            red, _, blue = frame[y + h - 2 : y + h + 3, x : x + w].mean(axis=1).T
            assert (blue - red).max() > 100  # a cyan line along the bottom


@pytest.mark.parametrize("suffix", ["mp4", "mov", "mkv", "avi"])
def test_odd_sizes_can_be_written(tmp_path, suffix):
    frame = np.full((51, 75, 3), (200, 100, 50), np.uint8)
    with video_writer(tmp_path / f"odd.{suffix}", Fraction(30000, 1001), frame.shape) as write:
        for _ in range(20):
            write(frame)
    frames = frames_of(tmp_path / f"odd.{suffix}")
    assert np.shape(frames) == (20, 52, 76, 3)
    assert frames[-1][50, 74] == pytest.approx((200, 100, 50), abs=4)


def test_deep_grey_frames_are_tracked_and_drawn(run, scene):
    frames, boxes = scene.walk(6)
    write_folder("deep", [frame[..., 0] * np.uint16(16) for frame in frames])
    assert run("track", "deep", "--box", BOX, "-o", "boxes.csv", "--video", "out.mp4").status == 0
    assert overlap(pd.read_csv("boxes.csv")[SIDES], boxes).min() > 0.85
    assert frames_of("out.mp4")[0][80:].std() > 30


def test_a_phones_video_is_turned_upright(tmp_path):
    stored = np.zeros((32, 64, 3), np.uint8)
    stored[:16, :16] = 255
    write_video(tmp_path / "phone.mp4", [stored] * 2, rotation=-90)  # a quarter turn clockwise
    frame = frames_of(tmp_path / "phone.mp4")[0]
    assert frame.shape == (64, 32, 3)
    assert frame[:14, -14:].min() > 200


@pytest.mark.parametrize("quarters", range(4))
@pytest.mark.parametrize("flip", ["hflip", "vflip"])
def test_a_mirrored_video_is_read_as_players_show_it(tmp_path, quarters, flip):
    stored = np.zeros((32, 64, 3), np.uint8)
    stored[:16, :16] = 255
    write_video(tmp_path / "selfie.mp4", [stored] * 2, 90 * quarters, **{flip: True})
    shown = np.flip(np.rot90(stored, quarters), axis=int(flip == "hflip"))
    assert np.array_equal(np.array(frames_of(tmp_path / "selfie.mp4")) > 128, [shown > 128] * 2)


def test_a_title_that_is_not_utf8_does_not_matter(run, scene):
    with av.open("titled.avi", "w") as container:
        container.metadata["title"] = "Cam?ra 1"
        encode(container, "mpeg4", "yuv420p", scene.walk(3)[0], "rgb24")
    written = Path("titled.avi").read_bytes()
    assert b"Cam?ra" in written
    Path("titled.avi").write_bytes(written.replace(b"Cam?ra", "Caméra".encode("latin-1")))
    assert run("track", "titled.avi", "--box", BOX, "-o", "boxes.csv").status == 0
    assert len(pd.read_csv("boxes.csv")) == 3


def test_a_thermal_video_keeps_its_sixteen_bits(run, scene):
    frames, boxes = scene.walk(6)
    frames = [frame[..., 0] + np.uint16(29_000) for frame in frames]
    with av.open("thermal.mkv", "w") as container:
        encode(container, "ffv1", "gray16le", frames, "gray16le")
    assert np.array_equal(frames_of("thermal.mkv"), frames)
    run("track", "thermal.mkv", "--box", BOX, "-o", "boxes.csv", "--video", "out.mp4")
    assert overlap(pd.read_csv("boxes.csv")[SIDES], boxes).min() > 0.85


def test_truth_gives_overlap_and_precision(run, walk):
    true_boxes = walk[1].copy()
    true_boxes[20:, 0] += 25
    pd.DataFrame(true_boxes, columns=SIDES).to_csv("truth.csv", index=False)
    status, out, err = run("track", "walk.mp4", "--truth", "truth.csv")
    mean = overlap(pd.read_csv(io.StringIO(out))[SIDES], true_boxes)[1:].mean()
    assert status == 0
    assert "Over 29 frames" in err
    assert float(re.search(r"overlap ([\d.]+)", err)[1]) == pytest.approx(mean, abs=1e-3)
    assert f"precision {19 / 29:.1%}" in err


def test_truth_that_counts_pixels_from_one_gives_the_same_figures(run, walk):
    lines = []
    for offset in (0, 1):
        np.savetxt("truth.txt", walk[1] + (offset, offset, 0, 0), "%g", "\t")
        lines.append(run("track", "walk.mp4", "--box", BOX, "--truth", "truth.txt").err)
    assert lines[0].splitlines()[-1] == lines[1].splitlines()[-1]
    assert ["count pixels from 1" in line for line in lines] == [False, True]


@pytest.mark.parametrize(
    "text",
    [
        "1,2,30,40\n0,0,0,0\n3,4,30,40\n",
        "x,y,w,h\n1,2,30,40\nNaN,NaN,NaN,NaN\n3,4,30,40\n",
        "Frame;H;W;X;Y;note\n1;40;30;1;2;a\n3;40;30;3;4;b\n",
        "frame,x,y,width,height\n0,1,2,30,40\n2,3,4,30,40\n",
    ],
)
def test_true_boxes_are_read_in_the_usual_layouts(tmp_path, text):
    (tmp_path / "truth.csv").write_text(text)
    boxes = {frame: x.tolist() for frame, x in read_true_boxes(tmp_path / "truth.csv").items()}
    assert boxes == {1: [1, 2, 30, 40], 3: [3, 4, 30, 40]}


@pytest.mark.parametrize("empty", ["", ",,,"])
def test_an_empty_row_of_true_boxes_shifts_no_frame(tmp_path, empty):
    path = tmp_path / "truth.csv"
    path.write_text(f"x,y,w,h\n1,2,30,40\n{empty}\n3,4,30,40\n")
    with pytest.raises(ValueError, match="line 3 is empty"):
        read_true_boxes(path)
    path.write_text(f"x,y,w,h\n{empty}\n1,2,30,40\n")
    with pytest.raises(ValueError, match="line 2 is empty"):
        read_true_boxes(path)
    path.write_text(f"x,y,w,h\n1,2,30,40\n3,4,30,40\n{empty}\n")
    assert list(read_true_boxes(path)) == [1, 2]


def test_info_tells_how_many_frames_a_state_has_seen(run, walk):
    run("track", "walk.mp4", "--box", BOX, "--state", "tracker.model")
    assert re.search(r"n_samples_seen +30\n", run("info", "tracker.model").out)


def test_a_state_carries_the_track_into_the_next_clip(run, scene):
    frames, _ = scene.walk(20)
    for name, part in (("whole", frames), ("first", frames[:11]), ("second", frames[11:])):
        write_folder(name, part)
    run("track", "whole", "--box", BOX, "-o", "whole.csv")
    run("track", "first", "--box", BOX, "--state", "tracker.model", "-o", "both.csv")
    assert "Leave out --box" in run("track", "second", "--box", BOX, "--state", "tracker.model").err
    assert run("track", "second", "--state", "tracker.model", "-o", "both.csv").status == 0
    whole, both = (pd.read_csv(name)[SIDES].to_numpy() for name in ("whole.csv", "both.csv"))
    assert both == pytest.approx(whole, abs=0.011)


@pytest.mark.parametrize("name", ["walk.mp4", "walk.mkv", "walk.avi"])
def test_a_video_that_breaks_off_keeps_what_was_found(run, walk, name):
    if not Path(name).exists():
        write_video(name, walk[0])
    content = Path(name).read_bytes()
    Path(name).write_bytes(content[: len(content) * 2 // 3])
    status, _, err = run("track", name, "--box", BOX, "-o", "boxes.csv", "--video", "out.mp4")
    table = pd.read_csv("boxes.csv")
    assert status == 1
    assert f"Stopped after frame {len(table)}. {name} breaks off" in err
    assert 10 < len(table) == len(frames_of("out.mp4")) < 30
    assert overlap(table[SIDES][:10], walk[1][:10]).min() > 0.85


def test_a_bad_image_in_a_folder_keeps_what_was_found(run, scene):
    write_folder("frames", scene.walk(8)[0])
    Path("frames/frame6.png").write_bytes(b"broken")
    status, _, err = run("track", "frames", "--box", BOX, "-o", "boxes.parquet")
    assert status == 1
    assert "frame6.png is not an image" in err
    assert len(pd.read_parquet("boxes.parquet")) == 5


def test_an_interrupted_run_keeps_what_was_found(run, walk, monkeypatch):
    update = Tracker.update

    def interrupted(tracker, frame):
        if tracker.n_samples_seen_ == 7:
            os.kill(os.getpid(), signal.SIGINT)
        return update(tracker, frame)

    monkeypatch.setattr(Tracker, "update", interrupted)
    status, _, _ = run("track", "walk.mp4", "--box", BOX, "-o", "boxes.csv", "--video", "out.mp4")
    assert status == 130
    assert len(pd.read_csv("boxes.csv")) == len(frames_of("out.mp4")) == 8


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("walk.mp4 --box 200,30,32,36", "outside the frame of 160 x 120"),
        ("walk.mp4 --box 20,30", "--box X,Y,W,H, not '20,30'"),
        ("walk.mp4", "--box X,Y,W,H"),
        (f"absent.mp4 --box {BOX}", "absent.mp4: No such file"),
        (f"junk.mp4 --box {BOX}", "junk.mp4 is not a video"),
        (f"words.txt --box {BOX}", "words.txt holds no video"),
        (f"empty --box {BOX}", "no image in it"),
        (f"walk.mp4 --box {BOX} --video walk.mp4", "already in use"),
        (f"walk.mp4 --box {BOX} --video out.gif", "Cannot write a video to out.gif"),
        (f"walk.mp4 --box {BOX} --truth wide.csv", "needs the columns x, y, w and h"),
        ("walk.mp4 --state pca.model", "cannot follow an object"),
    ],
)
def test_bad_input_gets_one_clear_line_and_spoils_nothing(run, walk, rng, arguments, message):
    Path("junk.mp4").write_bytes(b"junk" * 100)
    Path("words.txt").write_text("some words\n" * 300)
    Path("wide.csv").write_text("1,2,3,4,5,6,7,8\n" * 3)
    Path("empty").mkdir()
    Path("boxes.csv").write_text("earlier")
    KernelPCA().fit(rng.normal(size=(9, 2))).save("pca.model")
    status, out, err = run("track", *arguments.split(), "-o", "boxes.csv")
    assert status != 0
    assert message in err
    assert (out, err.count("\n")) == ("", 1)
    assert Path("boxes.csv").read_text() == "earlier"


def test_tracking_imports_neither_opencv_nor_scikit_learn(walk):
    script = (
        f"import sys, kernspace.cli as c; assert not c.run('track walk.mp4 --box {BOX}'.split());"
        "assert not {'cv2', 'sklearn'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0
