"""The managed local model: installed under the state folder, served on loopback while in use.

`plan` says what a start would download, so that the user can be asked; `serve` does the rest.
`inventory` says what is installed.
"""

from reflect_cli.adapters.local.errors import LocalModelError
from reflect_cli.adapters.local.progress import Progress, ProgressBar
from reflect_cli.adapters.local.service import inventory, plan, serve

__all__ = ["LocalModelError", "Progress", "ProgressBar", "inventory", "plan", "serve"]
