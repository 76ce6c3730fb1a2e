"""Users and projects in a real Keystone."""

from uuid import uuid4

from keystoneauth1.identity import v3
from keystoneauth1.session import Session


class Identity:
    def __init__(self, cloud):
        self.cloud = cloud
        self._suffix = uuid4().hex[:8]
        self._made = {}

    def project(self, scope):
        return self._made.get(("project", scope)) or self._make("project", scope)

    def credentials(self, scope, role):
        """keystoneauth options of a user with that role on the system, or in that project."""
        name, on_system = f"{scope}-{role}", scope == "system"
        if ("user", name) not in self._made:
            user = self._make("user", name, password="secret")
            role_id = self._call("GET", f"/roles?name={role}")["roles"][0]["id"]
            where = "/system" if on_system else f"/projects/{self.project(scope)}"
            self._call("PUT", f"{where}/users/{user}/roles/{role_id}")
        return {
            "auth_url": self.cloud.info["auth"]["auth_url"],
            "user_id": self._made["user", name],
            "password": "secret",
            **({"system_scope": "all"} if on_system else {"project_id": self.project(scope)}),
        }

    def names(self, scope, role):
        """What that user types into a form."""
        self.credentials(scope, role)
        project = "" if scope == "system" else f"{scope}-{self._suffix}"
        return {"user": f"{scope}-{role}-{self._suffix}", "password": "secret", "project": project}

    def token(self, scope, role):
        return Session(v3.Password(**self.credentials(scope, role)), timeout=120).get_token()

    def restricted_token(self, scope, role, access_rules):
        """The token of an application credential that may make only these requests."""
        own = self.credentials(scope, role)
        body = {"application_credential": {"name": uuid4().hex, "access_rules": access_rules}}
        url = f"{own['auth_url']}/users/{own['user_id']}/application_credentials"
        made = Session(v3.Password(**own), timeout=120).post(url, json=body).json()
        auth = v3.ApplicationCredential(
            own["auth_url"],
            application_credential_id=made["application_credential"]["id"],
            application_credential_secret=made["application_credential"]["secret"],
        )
        return Session(auth, timeout=120).get_token()

    def remove_all(self):
        for (kind, _), uuid in self._made.items():
            self._call("DELETE", f"/{kind}s/{uuid}")

    def _make(self, kind, name, **fields):
        record = {"name": f"{name}-{self._suffix}", "domain_id": "default", **fields}
        self._made[kind, name] = self._call("POST", f"/{kind}s", {kind: record})[kind]["id"]
        return self._made[kind, name]

    def _call(self, method, path, body=None):
        return self.cloud.call("identity", method, path, body)
