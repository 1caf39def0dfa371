"""Small EMA files in each format, written from the formats' descriptions."""

import io

import numpy as np
import scipy.io

MOUTH = {"TD": (-50, -1, 3), "TB": (-32, 1, 4), "TT": (-15, -6, -1), "UL": (12, 1, 1), "LL": (8, -20, 3)}
MOUTH_CHANNELS = {name: number for number, name in enumerate(MOUTH, 1)}


def carstens_frames(samples=5, channels=16):
    """(samples, channels, 7) float32; channels after the ninth are unused."""
    frames = np.zeros((samples, channels, 7), "<f4")
    frames[:, :9, :6] = np.random.default_rng(0).uniform(1, 80, (samples, 9, 6))[:, :channels]
    return frames


def carstens_mouth(forward, channels):
    """Frames that hold MOUTH, with z up."""
    frames = np.zeros((5, channels, 7), "<f4")
    x, y, z = np.array(list(MOUTH.values())).T
    level = (x - 1j * z) * {"x": 1, "y": 1j, "-x": -1, "-y": -1j}[forward]
    frames[:, : len(MOUTH), :3] = np.c_[level.real, level.imag, y]
    return frames


def ag501(frames, channels=None, length=128):
    header = f"AG50xDATA_V003\n{length:08d}\nNumberOfChannels={channels or frames.shape[1]}\nSamplingFrequencyHz=250\n"
    return header.encode().ljust(128, b"\0") + frames.tobytes()


def est_binary(rows, names, frames=None, order="01"):
    lines = ["EST_File Track", "DataType binary", f"ByteOrder {order}", f"NumFrames {frames or len(rows)}"]
    lines += [f"NumChannels {len(names)}", "BreaksPresent true"]
    lines += [f"Channel_{place} {name} " for place, name in enumerate(names)]
    return (
        "\n".join([*lines, "EST_Header_End\n"]).encode() + np.array(rows, "<f4" if order == "01" else ">f4").tobytes()
    )


def mat(variables, compressed=False):
    buffer = io.BytesIO()
    scipy.io.savemat(buffer, variables, do_compression=compressed)
    return buffer.getvalue()


def mview(*signals, compressed=False):
    """From (name, rate, signal) triples."""
    return mat({"sweep": np.array(list(signals), [("NAME", "O"), ("SRATE", "O"), ("SIGNAL", "O")])}, compressed)


def ndi(times, positions, states=None, quaternions=None):
    """The `Wav Time` dialect, from (samples, sensors, 3) positions."""
    samples, sensors, _ = positions.shape
    rows = [["Wav Time", *["port", "Frame", "State", "Q0", "Qx", "Qy", "Qz", "Tx", "Ty", "Tz"] * sensors]]
    for sample in range(samples):
        rows.append([times[sample]])
        for sensor in range(sensors):
            turn = (1, 0, 0, 0) if quaternions is None else quaternions[sample, sensor]
            state = (states or {}).get((sample, sensor), "OK")
            rows[-1] += ["port", sample, state, *turn, *positions[sample, sensor]]
    return "".join("\t".join(map(str, row)) + "\r\n" for row in rows).encode()


def ssff(columns, rate=200, start=0, machine="IBM-PC", kind="FLOAT"):
    """From each column's name -> its values, one for each frame."""
    lines = ["SSFF -- (c) SHLRC", f"Machine {machine}", f"Record_Freq {rate}", f"Start_Time {start}"]
    lines += [*(f"Column {name}   {kind} 1" for name in columns), "-" * 17, ""]
    number = (">" if machine == "SPARC" else "<") + {"FLOAT": "f4", "DOUBLE": "f8", "SHORT": "i2"}[kind]
    return "\n".join(lines).encode() + np.column_stack(list(columns.values())).astype(number).tobytes()


def emu_recording(stem, frames=4, **header):
    """Writes MOUTH as EMU keeps it: a file for each sensor, with x to the left, y backward and z up."""
    names = {"TT": "t_tip tt", "TB": "t_mid tm", "TD": "t_back tb", "UL": "upper_lip ulip", "LL": "lower_lip llip"}
    stem.parent.mkdir(parents=True, exist_ok=True)
    for sensor, (forward, up, right) in MOUTH.items():
        suffix, prefix = names[sensor].split()
        row = {"posx": -right, "posy": -forward, "posz": up, "orix": 1, "oriy": 0, "oriz": 0, "rms": 2}
        columns = {f"{prefix}_{name}": [value] * frames for name, value in row.items()}
        stem.with_name(f"{stem.name}.{suffix}").write_bytes(ssff(columns, **header))
