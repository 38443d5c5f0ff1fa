"""MCP servers. Nothing is loaded when none is configured."""

from __future__ import annotations

import asyncio
import os
from typing import TYPE_CHECKING

from ..adapters.config.layers import project_config, user_config
from ..adapters.token import TokenKit
from ..core.errors import ReflectError
from ..core.events import Notice
from ..core.health import Check
from .app import App
from .site import Site
from .tokens import tokens_for

if TYPE_CHECKING:
    from ..adapters.mcp.definitions import Entry
    from ..adapters.mcp.launch import Launch
    from ..adapters.mcp.server import Server


async def wire(app: App) -> None:
    faults: list[str] = []
    entries = load_entries(app.site, faults)
    if app.options.mcp_servers:
        from ..adapters.mcp.definitions import from_editor

        entries += from_editor(app.options.mcp_servers, entries, faults)
    servers = _servers(app.site, entries, app.tokens, faults, saving=app.saving) if entries else []
    for fault in faults:
        app.conversation.emit(Notice(app.conversation.gate.clean(fault), "warning"))
    if not servers:
        return
    from ..adapters.mcp.hub import Hub
    from ..tools.mcp_call import McpCall, ServerTool
    from ..tools.mcp_search import McpSearch

    app.mcp = hub = Hub(servers, app.conversation, app.commands)
    app.stack.push_async_callback(hub.close)
    app.participants.append(hub)
    app.tools += [McpSearch(hub), McpCall(hub)]
    app.tools += [
        ServerTool(found[0], spec) for spec in hub.listed if (found := hub.find(spec.name))
    ]


def load_entries(site: Site, faults: list[str]) -> list[Entry]:
    """Of one name, the project's config wins over the user's, and that over `.mcp.json`."""
    shared = site.workspace.root / ".mcp.json"
    if not site.settings.mcp and not (site.trusted and os.path.lexists(shared)):
        return []
    from ..adapters.mcp.definitions import from_config

    entries = from_config(user_config(site.home), site.layers.user.get("mcp", {}))
    if site.trusted:
        own, from_json = project_entries(site, faults)
        entries = [*from_json, *entries, *own]
    return sorted({e.name.lower(): e for e in entries}.values(), key=lambda entry: entry.name)


def project_entries(site: Site, faults: list[str]) -> tuple[list[Entry], list[Entry]]:
    """Those of the project's config and those of its `.mcp.json`, whether it is trusted or not."""
    from ..adapters.mcp.definitions import from_config, from_json

    claimed = site.layers.needing_trust.items()
    section = {key.removeprefix("mcp."): value for key, value in claimed if key.startswith("mcp.")}
    own = from_config(project_config(site.workspace), section)
    return own, from_json(site.workspace.root / ".mcp.json", faults)


def launch_of(site: Site, entry: Entry, tokens: TokenKit) -> Launch:
    from ..adapters.mcp.launch import Launch

    key_names = [gateway.get("api_key_env") for gateway in site.settings.gateways.values()]
    return Launch(entry, site.workspace.root, site.home, tokens, key_names)


def _servers(
    site: Site, entries: list[Entry], tokens: TokenKit, faults: list[str], *, saving: bool
) -> list[Server]:
    from ..adapters.mcp.server import Server

    servers = []
    for entry in entries:
        try:
            if entry.definition.enabled:
                servers.append(Server(launch_of(site, entry, tokens), saving=saving))
        except ReflectError as error:
            faults.append(f"The MCP server {entry.name} of {entry.source} is left out: {error}")
    return servers


async def examine(site: Site, entry: Entry, tokens: TokenKit) -> Check:
    """Starts a server, asks what it offers, and stops it."""
    from ..adapters.mcp.server import Server

    if not entry.definition.enabled:
        return Check("mcp", entry.name, "off", "turned off")
    fix = f"It is set up in {entry.source}."
    try:
        server = Server(launch_of(site, entry, tokens), saving=True)
    except ReflectError as error:
        return Check("mcp", entry.name, "failed", str(error), fix)
    try:
        await server.settled()
        if fault := server.fault:
            return Check("mcp", entry.name, "warning" if fault.login else "failed", str(fault), fix)
        return Check("mcp", entry.name, "ok", server.state)
    finally:
        await server.close()


async def checks(site: Site, live: bool) -> list[Check]:
    faults: list[str] = []
    entries = load_entries(site, faults)
    if not entries and not faults:
        return [Check("mcp", "servers", "off", "none", "Add one with `reflect mcp add`.")]
    tokens = tokens_for(site)
    return [
        *await asyncio.gather(*(examine(site, entry, tokens) for entry in entries)),
        *(Check("mcp", "left out", "warning", text, "See docs/mcp.md.") for text in faults),
    ]
