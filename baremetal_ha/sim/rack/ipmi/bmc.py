import uuid
from collections.abc import Callable

from baremetal_ha.sim.rack.ipmi import sensors
from baremetal_ha.sim.rack.ipmi.lan import SERIAL, SUITES, Lan, Session
from baremetal_ha.sim.rack.machine import BootDevice, Command, Machine

CHASSIS, SENSOR, APPLICATION, STORAGE = 0x00, 0x04, 0x06, 0x0A
OK, BUSY, UNKNOWN_COMMAND, BAD_DATA, WRONG_STATE = b"\x00", b"\xc0", b"\xc1", b"\xcc", b"\xd5"
UNSPECIFIED = b"\xff"
CONTROLS = ("ForceOff", "On", "ForceRestart", "ForceRestart", "Nmi", "GracefulShutdown")
DEVICES: dict[int, BootDevice | None] = {0: None, 1: "pxe", 2: "disk", 5: "cdrom", 6: "bios"}
BOOT_FLAGS = 5
USER = 2
SUPERMICRO = 10876


class IpmiBmc:
    """The commands of a small IPMI BMC. Its serial port echoes what is typed."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self.lan = Lan(machine, self._execute, self._receive_serial)
        self.typed = b""
        self.console: Session | None = None
        self._serial_sequence = 0
        self.commands: dict[tuple[int, int], Callable[[bytes], bytes]] = {
            (CHASSIS, 0x01): lambda _: OK + bytes([machine.shown_power != "Off", 0, 0]),
            (CHASSIS, 0x02): self._control,
            (CHASSIS, 0x08): self._set_boot_option,
            (CHASSIS, 0x09): self._get_boot_option,
            (APPLICATION, 0x01): self._device_id,
            (APPLICATION, 0x02): lambda _: self._reset("ColdReset"),
            (APPLICATION, 0x03): lambda _: self._reset("WarmReset"),
            (APPLICATION, 0x37): lambda _: OK + uuid.UUID(machine.uuid).bytes_le,
            (APPLICATION, 0x44): lambda _: OK + bytes([USER, 1, 1, 0x14]),
            (APPLICATION, 0x46): self._user_name,
            (APPLICATION, 0x47): self._set_password,
            (APPLICATION, 0x49): self._close_console,
            (APPLICATION, 0x4B): self._console_owner,
            (STORAGE, 0x20): lambda _: (
                OK + bytes([0x51, len(sensors.RECORDS), 0]) + bytes(10) + b"\x02"
            ),
            (STORAGE, 0x22): lambda _: OK + b"\x01\x00",
            (STORAGE, 0x23): lambda data: OK + sensors.record(data),
            (STORAGE, 0x40): lambda _: OK + sensors.log_info(machine.parts),
            (SENSOR, 0x2D): lambda data: OK + sensors.reading(machine.parts, data[0]),
        }

    def print(self, text: bytes) -> None:
        """The machine writes to its serial port."""
        if self.console:
            self._serial_sequence = self._serial_sequence % 15 + 1
            self.console.send(SERIAL, bytes([self._serial_sequence, 0, 0, 0]) + text)

    def _execute(self, session: Session | None, function: int, command: int, data: bytes) -> bytes:
        quirks = self._machine.quirks
        if (function, command) == (APPLICATION, 0x38):
            return OK + bytes([1, 0x80, 0x04, 0x02, 0, 0, 0, 0])
        if (function, command) == (APPLICATION, 0x54):
            records = b""
            for suite in quirks.ipmi_cipher_suites:
                authentication, integrity, cipher = SUITES[suite][0]
                records += bytes([0xC0, suite, authentication, 0x40 | integrity, 0x80 | cipher])
            return OK + b"\x01" + records
        if session is None:
            return WRONG_STATE
        if (function, command) == (APPLICATION, 0x3B):
            return b"\x81" if data[0] > quirks.ipmi_highest_role else OK + data[:1]
        if (function, command) == (APPLICATION, 0x3C):
            self.lan.sessions.pop(session.bmc_id, None)
            self.console = None if self.console is session else self.console
            return OK
        if quirks.use("ipmi_busy_replies"):
            return BUSY
        if (function, command) == (APPLICATION, 0x48):
            return self._open_console(session)
        return self.commands.get((function, command), lambda _: UNKNOWN_COMMAND)(data)

    def _device_id(self, _: bytes) -> bytes:
        maker = SUPERMICRO if self._machine.quirks.ipmi_supermicro else 0
        return OK + bytes([0x20, 1, 1, 0, 2, 0x03]) + maker.to_bytes(3, "little") + bytes(2)

    def _user_name(self, data: bytes) -> bytes:
        return (
            OK + self._machine.username.encode().ljust(16, b"\0") if data[0] == USER else BAD_DATA
        )

    def _set_password(self, data: bytes) -> bytes:
        password = data[2:].rstrip(b"\0").decode()
        well_formed = data[:2] == bytes([USER, 2]) and len(data) == 18
        return OK if well_formed and self._machine.change_password("ipmi", password) else BAD_DATA

    def _control(self, data: bytes) -> bytes:
        if len(data) != 1 or data[0] >= len(CONTROLS):
            return BAD_DATA
        machine, control = self._machine, CONTROLS[data[0]]
        if control == "ForceOff" and (status := machine.quirks.power_off_refusal):
            machine.commands.append(Command("ipmi", control))
            return UNSPECIFIED if status >= 500 else WRONG_STATE
        if control == "On" and machine.quirks.use("power_on_conflicts"):
            return WRONG_STATE
        if machine.quirks.redundant_reset_status and machine.is_on == (control == "On"):
            machine.commands.append(Command("ipmi", control))
            return WRONG_STATE
        machine.obey("ipmi", control)
        return OK

    def _set_boot_option(self, data: bytes) -> bytes:
        if data[0] & 0x7F != BOOT_FLAGS:
            return OK
        machine, selector = self._machine, data[2] >> 2 & 0x0F
        if machine.quirks.ipmi_supermicro and data[1] & 0x20:
            selector = {2: 0, 9: 2}.get(selector, selector)
        if selector not in DEVICES:
            return BAD_DATA
        machine.commands.append(Command("ipmi", "SetBoot", {"flags": data[1:].hex()}))
        machine.boot_device = DEVICES[selector] if data[1] & 0x80 else None
        machine.boot_persistent = bool(data[1] & 0x40)
        machine.boot_mode = "uefi" if data[1] & 0x20 else "bios"
        return OK

    def _get_boot_option(self, data: bytes) -> bytes:
        if data[0] != BOOT_FLAGS:
            return b"\x80"
        machine = self._machine
        selector = next((key for key, each in DEVICES.items() if each == machine.boot_device), 0)
        valid, uefi = bool(selector), machine.boot_mode == "uefi"
        flags = valid << 7 | machine.boot_persistent << 6 | uefi << 5
        return OK + bytes([1, BOOT_FLAGS, flags, selector << 2, 0, 0, 0])

    def _reset(self, kind: str) -> bytes:
        self._machine.commands.append(Command("ipmi", kind))
        self.lan.sessions.clear()
        self.console = None
        return OK

    def _open_console(self, session: Session) -> bytes:
        if self.console:
            return b"\x80"
        self.console = session
        port = int(self._machine.access["ipmi"]["ipmi_port"])
        return OK + bytes(4) + b"\xc8\x00\xc8\x00" + port.to_bytes(2, "little") + b"\xff\xff"

    def _close_console(self, _: bytes) -> bytes:
        was_open, self.console = self.console, None
        return OK if was_open else b"\x80"

    def _console_owner(self, _: bytes) -> bytes:
        return OK + (self.console.bmc_id if self.console else bytes(4)) + bytes(8)

    def _receive_serial(self, session: Session, packet: bytes) -> None:
        sequence, text = packet[0], packet[4:]
        if session is self.console and sequence:
            session.send(SERIAL, bytes([0, sequence, len(text), 0]))
            self.typed += text
            if text:
                self.print(text)
