"""Whether W&B would take an experiment's runs."""

import os
import subprocess
import sys
from typing import Any

from fineweb_lab.config.settings import Wandb
from fineweb_lab.errors import LabError, first_line, scrubbed
from fineweb_lab.tracking import client

PATIENCE_SECONDS = 15
_VIEWER = "query GetDefaultEntity { viewer { id entity } }"
_ENTITY = "query GetTeamEntity($name: String!) { entity(name: $name) { id name readOnly } }"


def check(choice: Wandb) -> str:
    """Say where runs would go, or raise if they could not. Nothing is created on the server."""
    if choice.mode == "disabled":
        return "Not used, since wandb.mode=disabled."
    # In a process of its own, which can be given up on and leaves the user's client as it is.
    entity = choice.entity or ""
    sends = choice.mode == "auto" and not client.is_offline()
    command = [sys.executable, "-m", __name__, choice.project, entity, "send" * sends]
    try:
        done = subprocess.run(
            command,
            env=os.environ | client.ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=4 * PATIENCE_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise LabError(
            "W&B does not answer. Check the network, or set wandb.mode=offline."
        ) from None
    said = scrubbed((done.stdout or done.stderr).strip().rpartition("\n")[2])
    if done.returncode:
        raise LabError(said)
    return said


def _ask(project: str, entity: str, sends: bool) -> str:
    import wandb
    from wandb.apis.public.service_api import ServiceApi
    from wandb.sdk.lib import wbauth
    from wandb.sdk.lib.service.service_connection import WandbApiFailedError

    try:
        wandb.Settings(project=project)
    except (wandb.Error, ValueError) as error:
        raise LabError(f"{first_line(error)}. Change wandb.project=.") from None
    if not sends:
        return "Runs are kept offline, until `sync` sends them."
    if not (credentials := client.credentials()):
        return "There is no key, so runs are kept offline. `wandb login` lets you watch them."
    settings = wandb.setup().settings.model_copy()
    wbauth.set_auth_settings(settings, credentials)
    api, host = ServiceApi(settings, PATIENCE_SECONDS), credentials.host.url
    try:
        viewer: Any = api.execute_graphql(_VIEWER).get("viewer")
    except WandbApiFailedError as error:
        raise LabError(
            f"{host} failed: {first_line(error)}. Check the network and `wandb login`, or set "
            "wandb.mode=offline."
        ) from None
    if not viewer:
        raise LabError(f"{host} does not know the key. Run `wandb login --relogin`.")
    entity = entity or settings.entity or viewer["entity"]
    if not entity:
        raise LabError(f"The account at {host} has no default entity. Give wandb.entity=.")
    try:
        found: Any = api.execute_graphql(_ENTITY, {"name": entity}).get("entity")
    except WandbApiFailedError as error:
        raise LabError(f"{host} failed: {first_line(error)}. Check wandb.entity=.") from None
    if not found or found["readOnly"]:
        raise LabError(
            f"{host} has no entity {entity!r} that the key may write to. Check wandb.entity=."
        )
    return f"Runs go to {entity}/{project} at {host}."


if __name__ == "__main__":
    try:
        print(_ask(sys.argv[1], sys.argv[2], bool(sys.argv[3])))
    except LabError as failure:
        print(failure)
        sys.exit(1)
