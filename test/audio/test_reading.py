import struct
import tracemalloc

import kaldiio
import numpy as np
import pytest
import soundfile

from aaitk.audio import media, recording
from aaitk.audio.reading import Reader, WavEntry, duration, read_audio, to_model_rate
from aaitk.errors import AaitkError
from aaitk.io.table import read_table, write_table

FORMATS = [
    ("WAV", "PCM_16"),
    ("WAV", "PCM_24"),
    ("WAV", "FLOAT"),
    ("WAVEX", "PCM_16"),
    ("RF64", "PCM_16"),
    ("FLAC", "PCM_24"),
    ("NIST", "PCM_16"),
    ("AIFF", "PCM_16"),
    ("W64", "PCM_16"),
    ("CAF", "PCM_24"),
    ("MP3", "MPEG_LAYER_III"),
]


def chord(rate, seconds=1.0):
    times = np.arange(round(rate * seconds)) / rate
    return sum(0.2 * np.sin(2 * np.pi * hertz * times) for hertz in (220, 1310, 2970))


def saved(folder, samples, rate=16000, kind="WAV", subtype="PCM_16", name="sound"):
    soundfile.write(folder / name, samples, rate, subtype, format=kind)
    return folder / name


def distance(samples, truth):
    assert samples.shape == truth.shape and samples.dtype == np.float32
    return np.sqrt(np.mean((samples - truth)[400:-400] ** 2))


@pytest.mark.parametrize("rate", [8000, 11025, 16000, 22050, 44100, 48000, 96000])
def test_every_rate_gives_the_same_sound_at_the_same_times(tmp_path, rate):
    path = saved(tmp_path, chord(rate), rate)
    assert distance(read_audio(path), chord(16000)) < 5e-4
    assert duration(path) == 1
    samples, native_rate = Reader(path).native()
    assert native_rate == rate
    np.testing.assert_array_equal(samples, soundfile.read(path)[0])


def test_what_lies_above_8_khz_does_not_fold_down():
    whistle = np.sin(2 * np.pi * 9000 * np.arange(48000) / 48000)
    assert distance(to_model_rate(whistle, 48000), np.zeros(16000)) < 1e-4


@pytest.mark.parametrize(("kind", "subtype"), FORMATS)
def test_every_format_gives_the_same_sound_whole_and_in_blocks(tmp_path, monkeypatch, kind, subtype):
    path = saved(tmp_path, chord(44100), 44100, kind, subtype)
    whole = read_audio(path)
    assert distance(whole, chord(16000)) < (0.02 if kind == "MP3" else 1e-4)
    for module in (media, recording):
        monkeypatch.setattr(module, "BLOCK_VALUES", 5000)
    blocks = list(Reader(path).blocks())
    assert len(blocks) > 7
    np.testing.assert_allclose(np.concatenate(blocks), whole, atol=1e-6)


@pytest.mark.parametrize(("kind", "subtype"), FORMATS)
def test_a_truncated_file_is_named(tmp_path, kind, subtype):
    path = saved(tmp_path, chord(16000, 3), 16000, kind, subtype)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    with pytest.raises(AaitkError, match="sound is truncated"):
        read_audio(path)


def test_an_mp3_with_a_large_tag_is_still_checked(tmp_path):
    path = saved(tmp_path, chord(16000, 3), 16000, "MP3", "MPEG_LAYER_III")
    content = b"ID3\3\0\0\0\1\0\0" + bytes(2**14) + path.read_bytes()
    path.write_bytes(content)
    assert len(read_audio(path)) == 48000
    path.write_bytes(content[:-2000])
    with pytest.raises(AaitkError, match="truncated"):
        read_audio(path)


def test_an_mp3_that_states_no_length_is_never_read_in_part(tmp_path):
    def without_first_frame(samples, **options):
        soundfile.write(tmp_path / "a.mp3", samples, 44100, **options)
        content = (tmp_path / "a.mp3").read_bytes()
        (tmp_path / "a.mp3").write_bytes(content[content.index(b"\xff\xfb", 20) :])
        return tmp_path / "a.mp3"

    samples = np.concatenate([np.random.default_rng(0).normal(0, 0.2, 44100), np.zeros(44100 * 2)])
    steady = without_first_frame(samples, bitrate_mode="CONSTANT", compression_level=0.5)
    assert len(read_audio(steady)) / 16000 == pytest.approx(3, abs=0.06)
    assert len(read_audio(without_first_frame(samples))) / 16000 == pytest.approx(3, abs=0.06)


def test_a_flac_written_to_a_pipe(tmp_path):
    path = saved(tmp_path, chord(16000), kind="FLAC")
    content = bytearray(path.read_bytes())
    content[22:26] = bytes(4)  # the sample count in STREAMINFO
    path.write_bytes(content)
    assert duration(path) == 1
    assert distance(read_audio(path), chord(16000)) < 1e-4


def test_a_wav_that_lacks_only_its_last_buffer_is_read_with_a_warning(tmp_path, caplog):
    path = saved(tmp_path, np.zeros(160000))
    content = path.read_bytes()
    path.write_bytes(content[: 78 * 4096])
    assert len(read_audio(path)) == (78 * 4096 - 44) // 2
    assert "sound lacks its last 556 bytes" in caplog.text
    for size in (77 * 4096, len(content) - 2):
        path.write_bytes(content[:size])
        with pytest.raises(AaitkError, match="truncated"):
            read_audio(path)


def test_a_real_recording_with_a_sync_signal_on_its_second_channel(real_data):
    path = real_data / "ndi_wave" / "aomuke_000.wav"
    np.testing.assert_array_equal(Reader(path).native()[0], soundfile.read(path)[0][:, 0])


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24"])
@pytest.mark.parametrize("riff_surplus", [0, 44])
def test_a_wav_whose_data_size_counts_its_header(tmp_path, caplog, subtype, riff_surplus):
    path = saved(tmp_path, chord(16000), subtype=subtype)
    truth, content = read_audio(path), bytearray(path.read_bytes())
    struct.pack_into("<I", content, 4, len(content) - 8 + riff_surplus)
    struct.pack_into("<I", content, 40, len(content))
    path.write_bytes(content)
    np.testing.assert_array_equal(read_audio(path), truth)
    assert not caplog.text


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24"])
def test_a_wav_whose_header_was_not_brought_up_to_date_is_read_whole(tmp_path, caplog, subtype):
    path = saved(tmp_path, chord(16000), subtype=subtype)
    truth, content = read_audio(path), bytearray(path.read_bytes())
    struct.pack_into("<I", content, 4, 6036)
    struct.pack_into("<I", content, 40, 6000)
    path.write_bytes(content)
    np.testing.assert_array_equal(read_audio(path), truth)
    assert "though its header says 6000" in caplog.text


@pytest.mark.parametrize("kind", ["WAV", "FLAC"])
def test_two_files_joined_with_cat_are_not_read_in_part(tmp_path, kind):
    path = saved(tmp_path, chord(16000), kind=kind)
    path.write_bytes(path.read_bytes() * 2)
    with pytest.raises(AaitkError, match="sound is several files joined"):
        read_audio(path)


@pytest.mark.filterwarnings("error")  # pytest turns a traceback from a C library's callback into a warning
@pytest.mark.parametrize(
    ("kind", "sizes"),
    [
        ("W64", [(b"riff", 16, b"\xff" * 8), (b"data", 16, b"\xff" * 7 + b"\x7f")]),
        ("AU", [(b".snd", 8, b"\xff" * 4)]),
        ("AIFF", [(b"FORM", 4, b"\x7f\0\0\x50"), (b"SSND", 4, b"\x7f\0\0\x08")]),
    ],
)
def test_other_formats_written_to_a_pipe(tmp_path, capfd, kind, sizes):
    path = saved(tmp_path, chord(16000), kind=kind)
    truth, content = read_audio(path), bytearray(path.read_bytes())
    for mark, offset, placeholder in sizes:
        start = content.index(mark) + offset
        content[start : start + len(placeholder)] = placeholder
    path.write_bytes(content)
    np.testing.assert_array_equal(read_audio(path), truth)
    assert capfd.readouterr().err == ""


def test_a_wav_cut_at_any_byte_is_refused(tmp_path):
    path = saved(tmp_path, chord(16000)[:10])
    content = path.read_bytes()
    for size in range(len(content)):
        path.write_bytes(content[:size])
        with pytest.raises(AaitkError, match="sound"):
            read_audio(path)


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "FLOAT"])
@pytest.mark.parametrize("size", [0, 0x7FFFF000, 0x7FFFFFFF, 0xFFFFFFFF])
def test_a_wav_written_to_a_pipe_is_read_to_its_end(tmp_path, subtype, size):
    path = saved(tmp_path, chord(16000), subtype=subtype)
    truth, content = read_audio(path), bytearray(path.read_bytes())
    struct.pack_into("<I", content, 4, size)
    struct.pack_into("<I", content, content.index(b"data") + 4, size)
    path.write_bytes(content)
    np.testing.assert_array_equal(read_audio(WavEntry(f"cat '{path}' |")), truth)
    np.testing.assert_array_equal(read_audio(path), truth)


def test_chunks_around_the_samples_are_not_sound(tmp_path):
    path = saved(tmp_path, chord(16000))
    truth, content = read_audio(path), path.read_bytes()
    odd_chunk = b"LIST\3\0\0\0abc\0"
    path.write_bytes(content[:36] + odd_chunk + content[36:] + odd_chunk)
    np.testing.assert_array_equal(read_audio(path), truth)


@pytest.mark.parametrize("channel", [0, 3])
def test_a_channel_that_is_not_there(tmp_path, channel):
    with pytest.raises(AaitkError, match=f"no channel {channel}; it has 2"):
        read_audio(saved(tmp_path, np.zeros((99, 2))), channel)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_samples_that_are_not_numbers(tmp_path, bad):
    samples = np.stack([chord(48000)] * 2, 1)
    samples[500, 0] = bad
    path = saved(tmp_path, samples, 48000, subtype="FLOAT")
    with pytest.raises(AaitkError, match="sound has samples that are NaN"):
        read_audio(path)
    assert np.isfinite(read_audio(path, 2)).all()


@pytest.mark.parametrize("length", [0, 3, 9600])
def test_short_silence(tmp_path, length):
    np.testing.assert_array_equal(read_audio(saved(tmp_path, np.zeros(length), 48000)), np.zeros(length // 3))


@pytest.mark.parametrize("name", ["a b.wav", 'it\'s "x".wav', "$(touch ran).wav", "touch ran |", "录音.wav", "-"])
def test_a_name_is_never_a_command(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    saved(tmp_path, chord(16000), name=name)
    assert len(read_audio(name)) == 16000
    assert not (tmp_path / "ran").exists()


def test_what_is_not_audio(tmp_path):
    (tmp_path / "notes.wav").write_text("these are only some words\n" * 9)
    for path, cause in [
        (tmp_path / "notes.wav", "notes.wav as audio"),
        (tmp_path / "absent.wav", "absent.wav: No such file.*; check the name"),
        (tmp_path, "Is a directory; name a file"),
        (saved(tmp_path, np.zeros(500), 250), "rate of 250 Hz"),
    ]:
        with pytest.raises(AaitkError, match=cause):
            read_audio(path)


def test_integers_in_memory_are_scaled():
    assert to_model_rate(np.array([-32768, 16384], np.int16), 16000).tolist() == [-1, 0.5]
    assert to_model_rate(np.array([0, 128, 192], np.uint8), 16000).tolist() == [-1, 0, 0.5]
    with pytest.raises(AaitkError, match=r"give \(samples,\) or \(samples, channels\)"):
        to_model_rate(np.zeros((2, 16000)), 16000)


def test_integers_are_judged_by_their_values_where_their_type_is_wide():
    pcm = np.array([-32768, 16384, 32767, 0], np.int16)
    for samples in (
        pcm.astype(int),
        pcm.astype(np.int32),
        pcm.tolist(),
        pcm.astype(np.int32) << 16,
        pcm.astype(int) << 16,
    ):
        np.testing.assert_array_equal(to_model_rate(samples, 16000), pcm / 32768)


@pytest.mark.parametrize("samples", [["a", "b"], [[1, 2], [3]], np.ones(9, complex), None, b"RIFF"])
def test_what_is_not_samples(samples):
    with pytest.raises(AaitkError, match="not an array of real numbers"):
        to_model_rate(samples, 16000)


def test_blocks_need_less_memory_than_the_recording(tmp_path, monkeypatch):
    monkeypatch.setattr(recording, "BLOCK_VALUES", 2**14)
    path = saved(tmp_path, np.zeros((48000 * 30, 2), np.int16), 48000)
    read_audio(path)
    tracemalloc.start()
    count = sum(map(len, Reader(path).blocks()))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 16000 * 30
    assert peak < path.stat().st_size / 10


def test_a_wav_that_kaldi_prints(tmp_path, kaldi):
    path = saved(tmp_path, chord(16000))
    program = kaldi("command -v wav-copy").decode().strip()
    np.testing.assert_array_equal(read_audio(WavEntry(f"'{program}' '{path}' - |")), read_audio(path))


def test_audio_in_an_archive_from_kaldi(tmp_path, kaldi):
    paths = {str(rate): saved(tmp_path, chord(rate), rate, name=f"{rate}.wav") for rate in (8000, 16000)}
    write_table(tmp_path / "in.scp", {key: str(path) for key, path in paths.items()})
    kaldi(f"cd '{tmp_path}' && wav-copy scp:in.scp ark,scp:$PWD/wav.ark,wav.scp")
    entries = read_table(tmp_path / "wav.scp")
    for key, path in paths.items():
        np.testing.assert_array_equal(read_audio(WavEntry(entries[key])), read_audio(path))


@pytest.mark.parametrize(
    "options",
    [{}, {"write_function": "soundfile", "write_kwargs": {"format": "flac"}}, {"write_function": "soundfile"}],
)
def test_audio_in_an_archive_from_espnet(tmp_path, options):
    sounds = {key: (chord(16000, seconds) * 2**15).astype(np.int16) for key, seconds in (("a", 1), ("b", 0.5))}
    ark, scp = tmp_path / "wav.ark", tmp_path / "wav.scp"
    kaldiio.save_ark(str(ark), {key: (16000, pcm) for key, pcm in sounds.items()}, scp=str(scp), **options)
    entries = read_table(scp)
    for key, pcm in sounds.items():
        np.testing.assert_array_equal(read_audio(WavEntry(entries[key])), pcm / 2**15)
    with pytest.raises(AaitkError, match="wav.ark:9 is not the start of a recording"):
        read_audio(WavEntry(f"{ark}:9"))
    ark.write_bytes(ark.read_bytes()[:-2000])
    with pytest.raises(AaitkError, match="truncated"):
        read_audio(WavEntry(entries["b"]))
