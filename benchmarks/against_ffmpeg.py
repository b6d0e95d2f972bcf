"""Encode a clip in many ways, and compare `read_frames` with the ffmpeg program's pictures."""

import subprocess
import tempfile
from collections import Counter
from fractions import Fraction
from pathlib import Path

import numpy as np

from hierarq_hf import VideoError, read_frames

SECONDS = 7
X265 = "-c:v libx265 -preset ultrafast -x265-params log-level=none"
# A file's name, then its frame rate, size and encoding.
FILES = {
    "a.mp4": "30000/1001 176x144 -g 30",
    "film.mkv": "24000/1001 176x144 -g 24 -bf 8",
    "fast.mp4": "240 64x48 -g 100",
    "slow.mp4": "1 176x144 -g 2",
    "open_gop.mp4": "25 176x144 -x264-params open-gop=1:keyint=20:scenecut=0:b-adapt=0",
    "refresh.mp4": "25 176x144 -x264-params intra-refresh=1:keyint=20",
    "interlaced.mp4": "25 176x144 -flags +ildct+ilme -g 25",
    "interlaced.m2ts": "25 176x144 -flags +ildct+ilme -g 25",
    "fragments.mp4": "25 176x144 -g 25 -movflags frag_keyframe+empty_moov",
    "hevc.mov": f"30 176x144 {X265}:keyint=20 -tag:v hvc1",
    "hevc.mkv": f"25 176x144 {X265}:keyint=20 -pix_fmt yuv420p10le",
    "raw.hevc": f"25 176x144 {X265}",
    "av1.mp4": "25 176x144 -c:v libaom-av1 -cpu-used 8 -g 25",
    "vp8.webm": "25 176x144 -c:v libvpx -g 25 -auto-alt-ref 1",
    "vp9.webm": "25 176x144 -c:v libvpx-vp9 -g 25 -cpu-used 8",
    "theora.ogv": "25 176x144 -q:v 8",
    "mpeg1.mpg": "25 176x144 -q:v 3",
    "dvd.vob": "30000/1001 176x144 -c:v mpeg2video -bf 2 -flags +ildct+ilme -q:v 3",
    "mpeg2.mov": "25 176x144 -c:v mpeg2video -bf 2 -q:v 3",
    "mpeg2.mkv": "25 176x144 -c:v mpeg2video -bf 2 -q:v 3",
    "xdcam.mxf": "25 176x144 -c:v mpeg2video -bf 2 -pix_fmt yuv422p -q:v 3",
    "tape.dv": "25 720x576 -pix_fmt yuv420p",
    "dnxhr.mxf": "25 256x144 -c:v dnxhd -profile:v dnxhr_lb -pix_fmt yuv422p",
    "prores.mov": "25 176x144 -c:v prores -pix_fmt yuv422p10le",
    "cineform.mov": "25 176x144 -c:v cfhd -pix_fmt yuv422p10le",
    "archive.mkv": "25 176x144 -c:v ffv1",
    "huffyuv.avi": "25 176x144 -c:v huffyuv -pix_fmt yuv422p",
    "camera.avi": "15 176x144 -c:v mjpeg -q:v 3 -pix_fmt yuvj422p",
    "xvid.avi": "25 176x144 -c:v mpeg4 -bf 2 -vtag XVID -q:v 3",
    "mpeg4.mp4": "25 176x144 -c:v mpeg4 -bf 2 -q:v 3",
    "divx3.avi": "25 176x144 -c:v msmpeg4 -q:v 3",
    "video1.avi": "10 176x144 -c:v msvideo1 -pix_fmt rgb555le",
    "h264.avi": "25 176x144 -c:v libx264",
    "phone.3gp": "15 176x144 -c:v h263 -q:v 3",
    "flash.flv": "25 176x144 -q:v 3",
    "windows.wmv": "25 176x144 -q:v 3",
    "real.rm": "25 176x144 -c:v rv20 -q:v 3",
    "screen.mov": "10 176x144 -c:v qtrle -pix_fmt rgb24",
    "moving.gif": "10 176x144 -pix_fmt rgb8",
    "moving.apng": "10 176x144 -pix_fmt rgb24",
    "raw.y4m": "25 176x144",
    "odd.mkv": "25 175x143 -pix_fmt yuv444p",
    "grey.mkv": "25 176x144 -c:v ffv1 -pix_fmt gray16le",
    "joined.mpg": "25 176x144 -c:v mpeg2video -q:v 3",
    "joined.ts": "25 176x144 -c:v libx264",
    "joined.mp4": "25 176x144 -g 30",
    "wrong.txt": "25 176x144 -f matroska",
}
# The options of `read_frames`, and the times that they should give.
READINGS = [
    ({}, np.arange(SECONDS)),
    ({"fps": 0.3}, np.arange(3) / 0.3),
    ({"fps": 7}, np.arange(7 * SECONDS) / 7),
    ({"fps": 2, "start": 2.33, "end": 4.5}, 2.33 + np.arange(5) / 2),
    ({"num_frames": 3, "end": 6.3}, np.array([1.05, 3.15, 5.25])),
    ({"num_frames": 5}, None),
]


def ffmpeg(*arguments: object) -> bytes:
    return subprocess.check_output(["ffmpeg", "-v", "error", *map(str, arguments)])


def check(path: Path, rate: str, size: str, *options: str) -> str:
    source = f"testsrc=rate={rate}:size={size}:duration={SECONDS},scroll=h=0.031"
    ffmpeg("-f", "lavfi", "-i", source, "-pix_fmt", "yuv420p", *options, path)
    if path.stem == "joined":  # Two recordings, each with a clock that begins anew.
        parts = [path.with_stem(f"part{seconds}") for seconds in (4, 3)]
        for part, seconds in zip(parts, (4, 3), strict=True):
            ffmpeg("-i", path, "-t", seconds, *options, part)
        path.write_bytes(b"".join(part.read_bytes() for part in parts))
        if path.suffix == ".mp4":
            (listing := path.with_suffix(".list")).write_text(
                "".join(f"file {x.name}\n" for x in parts)
            )
            ffmpeg("-y", "-f", "concat", "-i", listing, "-c", "copy", path)
    height, width, _ = next(read_frames(path)).image.shape
    raw = ffmpeg(
        "-i",
        path,
        "-fps_mode",
        "passthrough",
        "-s",
        f"{width}x{height}",
        "-pix_fmt",
        "rgb24",
        "-f",
        "rawvideo",
        "-",
    )
    theirs = np.frombuffer(raw, np.uint8).reshape(-1, height, width, 3)
    for reading, times in READINGS:
        frames = list(read_frames(path, **reading))
        if times is None:
            times = (np.arange(5) + 0.5) / 5 * len(theirs) / float(Fraction(rate))
        # A last picture may reach a little past the end.
        if not np.allclose(
            [x.time for x in frames if x.time < SECONDS][:99], times[:99], atol=0.05
        ):
            return f"wrong: the times of {reading}"
        for time, image in frames:
            # Containers round times to a millisecond, so at a change either picture is right.
            near = {min(int((time + x) * Fraction(rate)), len(theirs) - 1) for x in (0, 1.5e-3)}
            if (error := min(np.abs(image.astype(np.int16) - theirs[i]).mean() for i in near)) > 4:
                return f"wrong: by {error:.0f} at {time:.2f} s of {reading}"
    return "right"


if __name__ == "__main__":
    counts = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for name, recipe in FILES.items():
            try:
                verdict = check(Path(folder, name), *recipe.split())
            except VideoError as error:
                verdict = f"refused: {error}"
            counts[verdict.partition(":")[0]] += 1
            if verdict != "right":
                print(name, verdict, flush=True)
    print(dict(counts))
