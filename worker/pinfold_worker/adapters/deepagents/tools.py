"""The built-in tools, as the SDK takes them."""

from pathlib import Path
from typing import Annotated, Any

from deepagents.backends import CompositeBackend, FilesystemBackend
from deepagents.backends.protocol import GrepResult
from deepagents.middleware.filesystem import FilesystemMiddleware, FsToolName
from langchain_core.tools import BaseTool, StructuredTool, ToolException

from pinfold_worker.adapters import shell
from pinfold_worker.adapters.files import is_inside, resolve

FILE_TOOLS: list[FsToolName] = ["ls", "read_file", "write_file", "edit_file", "delete", "glob", "grep"]


class _WorkspaceFiles(FilesystemBackend):
    """Gives files the paths that the shell knows them by, and stays inside the workspace."""

    def _resolve_path(self, key: str) -> Path:
        # The SDK has put a slash before relative paths by now, so all other paths count from the workspace.
        return resolve(self.cwd, key)

    def grep(self, *arguments: Any, **options: Any) -> GrepResult:
        # The SDK's search reads through links.
        result = super().grep(*arguments, **options)
        result.matches = result.matches and [match for match in result.matches if is_inside(self.cwd, match["path"])]
        return result


def skill_files(skills: Path) -> FilesystemBackend:
    return _WorkspaceFiles(skills, virtual_mode=False)


def backend(workspace: Path, skills: Path | None) -> CompositeBackend:
    files = _WorkspaceFiles(workspace, virtual_mode=False)
    return CompositeBackend(
        default=files,
        routes={f"{skills}/": FilesystemBackend(skills, virtual_mode=True)} if skills else {},
        artifacts_root=str(workspace / ".deepagents"),
    )


def file_tools(files: CompositeBackend, granted: bool, skills: Path | None) -> FilesystemMiddleware[Any, Any]:
    if granted:
        return FilesystemMiddleware(backend=files, tools=FILE_TOOLS)
    # The SDK cannot do without this middleware. It must not move long text to files that the model cannot read.
    middleware: FilesystemMiddleware[Any, Any] = FilesystemMiddleware(
        backend=skill_files(skills) if skills else files,
        tools=["read_file"],
        system_prompt="",
        tool_token_limit_before_evict=None,
        human_message_token_limit_before_evict=None,
    )
    if skills is None:  # Otherwise the model has read_file, for its skills and nothing else.
        middleware.tools = []
    return middleware


def shell_tool(workspace: Path) -> BaseTool:
    async def run(command: Annotated[str, "The command line."]) -> str:
        text, failed = await shell.run_shell(command, workspace)
        if failed:
            raise ToolException(text)
        return text

    return StructuredTool.from_function(
        coroutine=run, name="shell", description=shell.DESCRIPTION, handle_tool_error=True
    )
