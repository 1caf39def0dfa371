import subprocess
import sys

import numpy as np
import pytest
import soundfile
from media_files import encode, lag
from sounds import LENGTH, not_speech, speech

from aaitk.audio.reading import WavEntry, duration, read_audio
from aaitk.errors import AaitkError

SPEECH = speech()
KINDS = [
    ("m4a", "aac"),
    ("m4a", "alac"),
    ("mka", "aac"),
    ("webm", "libopus"),
    ("opus", "libopus"),
    ("oga", "vorbis"),
    ("mp3", "libmp3lame"),
    ("caf", "alac"),
    ("caf", "pcm_s16le"),
    ("avi", "pcm_s16le"),
]
VIDEOS = [("mp4", "aac"), ("mov", "aac"), ("mkv", "aac"), ("webm", "libopus")]


def assert_holds_the_speech(samples, start=0.0):
    """To the millisecond, which is all that some formats' time stamps have."""
    late = lag(samples, SPEECH)
    assert abs(late - 16000 * start) <= 16
    found = samples[max(late, 0) :][: LENGTH - 16]
    assert np.corrcoef(found, SPEECH[max(-late, 0) :][: len(found)])[0, 1] > 0.9
    assert -16 <= len(samples) - late - LENGTH < 1024  # encoders pad their last frame


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10 + 1])
    return path


@pytest.mark.parametrize(("suffix", "codec"), KINDS)
def test_sound_keeps_its_times_and_a_cut_file_is_named(tmp_path, caplog, capfd, suffix, codec):
    path = encode(tmp_path / f"take.{suffix}", np.c_[SPEECH, SPEECH], codec)
    assert_holds_the_speech(samples := read_audio(path))
    assert duration(path) == pytest.approx(len(samples) / 16000, abs=1e-4)
    with pytest.raises(AaitkError, match=f"take.{suffix} is truncated"):
        read_audio(cut(path))
    assert not caplog.text and not capfd.readouterr().err


@pytest.mark.parametrize(
    ("name", "codec", "options"), [("a.m4a", "aac", {"movflags": "faststart"}), ("a.wma", "wmav2", {})]
)
def test_a_cut_file_whose_index_comes_first(tmp_path, name, codec, options):
    path = encode(tmp_path / name, SPEECH, codec, options=options)
    assert duration(path) == pytest.approx(LENGTH / 16000, abs=0.05)
    with pytest.raises(AaitkError, match="is truncated"):
        read_audio(cut(path))


@pytest.mark.parametrize(("name", "codec"), [("a.webm", "libopus"), ("a.mka", "pcm_s16le"), ("a.ts", "aac")])
def test_a_live_recording_is_read_as_far_as_it_goes(tmp_path, caplog, name, codec):
    path = encode(tmp_path / name, np.tile(SPEECH, 3), codec, options={"live": "1"} if codec != "aac" else None)
    assert len(read_audio(path)) >= 3 * LENGTH and not caplog.text
    assert LENGTH < len(read_audio(cut(path))) < 3 * LENGTH


@pytest.mark.parametrize("rate", [16000, 44100])
def test_the_padding_of_an_m4a_is_not_sound(tmp_path, rate):
    assert len(read_audio(encode(tmp_path / "take.m4a", SPEECH, "aac", rate))) == pytest.approx(LENGTH, abs=1)


def test_a_fragmented_mp4_whose_sound_starts_late_is_whole(tmp_path):
    options = {"movflags": "delay_moov", "frag_duration": "300000"}
    path = encode(tmp_path / "take.mp4", {0.5: SPEECH}, "aac", picture=3, options=options)
    assert_holds_the_speech(read_audio(path), 0.5)
    with pytest.raises(AaitkError, match="is truncated"):
        read_audio(cut(path))


def test_an_ogg_file_cut_between_pages(tmp_path, caplog):
    path = encode(tmp_path / "take.opus", SPEECH, "libopus")
    content = path.read_bytes()
    path.write_bytes(content[: content.rindex(b"OggS")])
    assert len(read_audio(path)) < LENGTH
    assert "take.opus has no mark at its end, so it may be truncated" in caplog.text


@pytest.mark.parametrize(("suffix", "codec"), VIDEOS)
def test_a_videos_sound_stays_in_step_with_its_picture(tmp_path, caplog, suffix, codec):
    assert_holds_the_speech(read_audio(encode(tmp_path / f"late.{suffix}", {0.5: SPEECH}, codec, picture=4)), 0.5)
    assert not caplog.text
    pieces = {0: not_speech()["hiss"][:10240], 1.5: SPEECH}
    assert_holds_the_speech(read_audio(encode(tmp_path / f"gap.{suffix}", pieces, codec, picture=4)), 1.5)
    assert f"gap.{suffix} has gaps of 0.86 s" in caplog.text


@pytest.mark.parametrize("rate", [16000, 44100])
@pytest.mark.parametrize(("name", "codec"), [("a.mp3", "libmp3lame"), ("a.wav", "libmp3lame"), ("a.aac", "aac")])
def test_a_delay_that_the_file_does_not_state_is_taken_off(tmp_path, caplog, rate, name, codec):
    path = encode(tmp_path / name, SPEECH, codec, rate, options={"write_xing": "0"} if name == "a.mp3" else None)
    assert_holds_the_speech(read_audio(path))
    assert f"{name} does not state its encoder's delay" in caplog.text


@pytest.mark.parametrize(
    ("suffix", "codec", "rate"),
    [("mp3", "libmp3lame", 48000), ("mp3", "libmp3lame", 32000), ("opus", "libopus", 48000)],
)
def test_files_joined_with_cat_are_read_to_the_end(tmp_path, suffix, codec, rate):
    first = encode(tmp_path / f"a.{suffix}", speech("small_002"), codec)
    first.write_bytes(first.read_bytes() + encode(tmp_path / f"b.{suffix}", SPEECH, codec, rate).read_bytes())
    samples = read_audio(first)
    assert len(samples) / 16000 == pytest.approx(2 * LENGTH / 16000, abs=0.15)
    assert lag(samples, SPEECH) / 16000 == pytest.approx(LENGTH / 16000, abs=0.15)


def test_the_speech_among_eight_channels(tmp_path, caplog):
    samples = np.zeros((LENGTH, 8))
    samples[:, 2] = SPEECH
    assert_holds_the_speech(read_audio(encode(tmp_path / "take.mov", samples, "pcm_s24le", 16000, picture=1)))
    assert "has 8 channels; using channel 3" in caplog.text


def test_videos_with_two_sound_tracks_and_with_none(tmp_path, caplog):
    assert_holds_the_speech(read_audio(encode(tmp_path / "two.mp4", SPEECH, "aac", picture=1, tracks=2)))
    assert "two.mp4 has 2 sound tracks, of which the first is used" in caplog.text
    with pytest.raises(AaitkError, match="none.mp4 has no sound track"):
        read_audio(encode(tmp_path / "none.mp4", SPEECH, "aac", picture=1, tracks=0))


def test_the_content_decides_and_not_the_name(tmp_path):
    path = encode(tmp_path / "take.m4a", SPEECH, "aac", 16000).rename(tmp_path / "concat:take.wav")
    assert_holds_the_speech(read_audio(path))
    assert_holds_the_speech(read_audio(WavEntry(f"cat '{path}' |")))


@pytest.mark.parametrize("name", ["list.m4a", "list.m3u8"])
@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile other.ts\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\nother.ts\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_is_not_followed(tmp_path, monkeypatch, name, playlist):
    monkeypatch.chdir(tmp_path)
    encode(tmp_path / "other.ts", SPEECH, "aac", 16000)
    (tmp_path / name).write_text(playlist)
    with pytest.raises(AaitkError, match=f"cannot read {name} as audio"):
        read_audio(name)


@pytest.mark.parametrize(("suffix", "codec"), KINDS)
def test_damage_anywhere_gives_sound_or_one_line(tmp_path, suffix, codec):
    path, rng = encode(tmp_path / f"take.{suffix}", np.c_[SPEECH, SPEECH][:8000], codec), np.random.default_rng(0)
    content = np.frombuffer(path.read_bytes(), np.uint8)
    for start in np.geomspace(4, len(content) - 16, 12).astype(int):
        damaged = content.copy()
        damaged[start : start + 16] = rng.integers(256, size=16)
        path.write_bytes(damaged)
        try:
            assert np.isfinite(read_audio(path, 1)).all()
        except AaitkError as error:
            assert f"take.{suffix}" in str(error)


def test_wav_and_flac_need_no_ffmpeg(tmp_path):
    paths = [tmp_path / "a.wav", tmp_path / "a.flac"]
    for path in paths:
        soundfile.write(path, SPEECH, 16000, "PCM_24")
    code = "import sys, aaitk.audio.reading as a; list(map(a.read_audio, sys.argv[1:])); assert 'av' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, *paths], check=True)


def test_a_title_that_is_not_in_utf_8(tmp_path):
    path = encode(tmp_path / "take.m4a", SPEECH, "aac")
    path.write_bytes(path.read_bytes().replace(b"SoundHandler", b"Sound\xe9andler"))
    assert_holds_the_speech(read_audio(path))
