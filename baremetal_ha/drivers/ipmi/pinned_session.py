import hashlib
import struct
from typing import Any, Final

from pyghmi.ipmi.private import session

from baremetal_ha.model.json import JsonObject

AUTHENTICATION_ALGORITHMS: Final = {3: 1, 17: 3}
MD5: Final = 2


class PinnedSession(session.Session):  # type: ignore[misc]
    """pyghmi has no arguments for the cipher suite and the protocol version.

    So this overrides its private methods, and pyproject.toml pins its version.
    """

    suite = 3
    version = "2.0"
    offered_suite = False

    def _initsession(self) -> None:
        super()._initsession()
        self.attemptedhash = 256 if self.suite == 17 else 1
        self.ipmi15only = int(self.version == "1.5")

    def _got_channel_auth_cap(self, response: JsonObject) -> Any:
        if self.version == "1.5" and len(response.get("data", ())) > 1:
            response["data"][1] &= 0x7F
        return super()._got_channel_auth_cap(response)

    def _open_rmcpplus_request(self) -> None:
        PinnedSession.offered_suite = True
        super()._open_rmcpplus_request()

    def _got_rmcp_response(self, data: bytes) -> Any:
        # Some BMCs say yes to any suite, and then name the one that they will use.
        if self.sessioncontext == "OPENSESSION" and data[0] == self.rmcptag:
            if data[1] == 0 and data[16] != AUTHENTICATION_ALGORITHMS[self.suite]:
                return self.onlogon({"error": "no matching cipher suite"})
            if data[1] != 0:
                self.attemptedhash = 1  # Or pyghmi would go on to suite 3 by itself.
        return super()._got_rmcp_response(data)

    def _mark_broken(self, error: str | None = None) -> None:
        super()._mark_broken(error or getattr(self, "errormsg", None) or "timeout")

    # pyghmi's login to IPMI 1.5 mixes text with bytes, and forgets which answer it awaits.

    def _parse_ipmi_payload(self, payload: bytes) -> Any:
        if self.version == "1.5" and not self.logged and self.lastpayload:
            self.request_entry = [(self.expectednetfn, self.seqlun, self.expectedcmd)]
        return super()._parse_ipmi_payload(payload)

    def _get_session_challenge(self) -> None:
        if self.version != "1.5":
            self.onlogon({"error": "it has only IPMI 1.5, so set ipmi_protocol_version"})
            return
        self.ipmicallback = self._got_session_challenge
        request = bytes([MD5]) + self.userid.ljust(16, b"\0")
        self._send_ipmi_net_payload(netfn=0x06, command=0x39, data=request)

    def _ipmi15authcode(self, payload: bytes, checkremotecode: bool = False) -> bytes:
        if self.authtype != MD5:
            return b""
        password = self.password.ljust(16, b"\0")
        sequence = self.remseqnumber if checkremotecode else self.sequencenumber
        signed = struct.pack("<I", self.sessionid) + bytes(payload) + struct.pack("<I", sequence)
        return hashlib.md5(password + signed + password).digest()
