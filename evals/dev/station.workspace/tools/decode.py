"""Decodes the frames that a station sends."""


def decode(text):
    frame = bytes.fromhex(text)
    return {
        "celsius": int.from_bytes(frame[0:2], "big", signed=False) / 10,
        "humidity": frame[2],
        "hpa": int.from_bytes(frame[3:5], "big"),
    }
