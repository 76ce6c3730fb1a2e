"""An IPMI FRU with only a product area, as the Platform Management FRU specification has it."""

from baremetal_ha.sim.rack.ipmi.lan import checksum


def fru(vendor, model, serial):
    texts = (vendor, model, "", "", serial, "", "")
    fields = b"".join(bytes([0xC0 | len(text)]) + text.encode() for text in texts) + b"\xc1"
    blocks = (len(fields) + 11) // 8
    area = (bytes([1, blocks, 0]) + fields).ljust(8 * blocks - 1, b"\0")
    header = bytes([1, 0, 0, 0, 1, 0, 0])
    return header + checksum(header) + area + checksum(area)


def fru_commands(*facts):
    """For a simulated BMC."""
    data = fru(*facts)
    return {
        (0x0A, 0x10): lambda _: bytes([0, len(data), 0, 0]),
        (0x0A, 0x11): lambda ask: bytes([0, ask[3]]) + data[ask[1] :][: ask[3]],
    }
