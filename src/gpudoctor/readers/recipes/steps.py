"""What the commands of a RUN instruction do to a stage."""

import posixpath
import re

from msgspec.structs import replace

from gpudoctor.readers.recipes import conda, packages, projects
from gpudoctor.readers.recipes.archlists import arch_lists, compiler_flags
from gpudoctor.readers.recipes.plan import Install
from gpudoctor.readers.recipes.requirements import Arguments, Text, options
from gpudoctor.readers.recipes.script import Command, Word, commands
from gpudoctor.readers.recipes.stage import Stage
from gpudoctor.snapshot import Gap
from gpudoctor.snapshot.recipe import ArchList, Compilation, DriverPackage, Place

MAX_SHELLS = 5  # inside each other
_SYSTEM_INSTALLERS = ("apt", "apt-get", "aptitude", "dnf", "microdnf", "yum", "zypper")
_CONDAS = ("conda", "mamba", "micromamba")
_OPTION_VARIABLES = {
    "pip": ("INDEX_URL", "EXTRA_INDEX_URL", "FIND_LINKS"),
    "uv": (
        "INDEX_URL",
        "DEFAULT_INDEX",
        "INDEX",
        "EXTRA_INDEX_URL",
        "INDEX_STRATEGY",
        "TORCH_BACKEND",
        "PYTHON",
    ),
}
_CMAKE_CUDA = re.compile(
    r"-D\w*(CUDA|CUBLAS)(:BOOL)?=(on|1|true)\b|-DCMAKE_CUDA_ARCHITECTURES", re.IGNORECASE
)
_PYTHON = re.compile(r"(?:python|pip)(3\.\d{1,2})\b")


class Run:
    """One shell, with its own folder and variables."""

    def __init__(self, stage: Stage) -> None:
        self._stage, self._plan = stage, stage.plan
        self._folder = stage.workdir
        self._settings, self._variables = stage.settings, stage.variables
        self._known = packages.known_packages(stage.session.matrix)
        self._depth = 0

    def script(self, script: str, at: Place) -> None:
        self._depth += 1
        for command in commands(script, at, self._variables) if self._depth <= MAX_SHELLS else ():
            if command.words:
                self.command(command._replace(settings=self._settings | command.settings))
            else:
                self._settings |= command.settings
                self._variables |= {name: word.text for name, word in command.settings.items()}
        self._depth -= 1

    def command(self, command: Command) -> None:
        words = _unwrapped(command.words)
        program, texts = posixpath.basename(words[0].text), [word.text for word in words]
        if program == "cd" and texts[1:]:
            self._folder = self._path(texts[1])
        elif program in ("sh", "bash") and len(texts) > 2 and re.fullmatch(r"-\w*c", texts[-2]):
            self.script(texts[-1], words[-1].at)
        elif re.fullmatch(r"pip[\d.]*", program) or (program == "uv" and "pip" in texts[1:3]):
            self._pip(command, words, program)
        elif (program, *texts[1:2]) in (("uv", "sync"), ("poetry", "install")):
            self._project(command, words, program)
        elif program in _CONDAS:
            self._conda(command, words)
        elif program in _SYSTEM_INSTALLERS and "install" in texts:
            self._system_packages(command, words[texts.index("install") + 1 :])
        elif program in ("nvcc", "hipcc"):
            self._compiles(command, program, words[0].at, compiler_flags(words))
        elif program == "cmake" and _CMAKE_CUDA.search(" ".join(texts)):
            self._compiles(
                command, program, words[0].at, arch_lists({"": Word(" ".join(texts), words[0].at)})
            )
        elif "setup.py" in texts[:2]:
            self._builds_source(command, "setup.py", words[0].at)
        elif "venv" in texts[:3] or program == "virtualenv":
            self._virtual_environment(texts)
        elif command.certain:
            self._installer_script(words)

    def _path(self, name: str) -> str:
        return posixpath.normpath(posixpath.join(self._folder, name))

    def _open(self, name: str) -> Text | None:
        return self._stage.open(self._path(name))

    def _pip(self, command: Command, words: list[Word], program: str) -> None:
        texts = [word.text for word in words]
        verb = next(
            (text for text in texts if text in ("install", "sync", "wheel", "uninstall", "config")), ""
        )
        rest = words[texts.index(verb) + 1 :] if verb else []
        install = self._new_install(command, words[0].at, program)
        if verb == "config" and len(rest) > 2:
            self._stage.indexes[f"--{texts[-2].rpartition('.')[2]}"] = texts[-1]
        elif verb == "uninstall":
            install.removed = [word.text.lower() for name, word in options(rest) if not name]
            self._plan.installs.append(install)
        elif verb in ("install", "sync", "wheel"):
            if verb == "sync":
                rest = [each for name, word in options(rest) for each in (Word(name or "-r", word.at), word)]
            Arguments(self._stage.session, install).read(rest, self._open)
            folders = (word.text for name, word in options(rest) if name in ("--target", "--prefix", "-t"))
            self._stage.environments += map(self._path, folders)
            self._add_local_projects(install, rest)
            self._record(command, install, installs=verb != "wheel")

    def _new_install(self, command: Command, at: Place, program: str) -> Install:
        named = _PYTHON.match(posixpath.basename(command.words[0].text))
        install = Install(
            at, "uv" if program == "uv" else "pip", python=named[1] if named else self._plan.python
        )
        arguments = Arguments(self._stage.session, install)
        for option, value in self._stage.indexes.items() if install.tool == "pip" else ():
            arguments.set_option(option, value)
        for name in _OPTION_VARIABLES[install.tool]:
            if word := command.settings.get(f"{install.tool.upper()}_{name}"):
                arguments.set_option(f"--{name.lower().replace('_', '-')}", word.text)
        return install

    def _add_local_projects(self, install: Install, words: list[Word]) -> None:
        """`pip install .[gpu]` installs what the project depends on."""
        for name, word in options(words):
            local = (
                re.fullmatch(r"([./][^\[]*)(?:\[(.*)\])?", word.text) if name in ("", "--editable") else None
            )
            file = local and self._stage.on_host(self._path(f"{local[1]}/pyproject.toml"))
            if local and file and not install.no_deps:
                extras = frozenset((local[2] or "").split(","))
                projects.add_dependencies(self._stage.session, file, install, extras)

    def _project(self, command: Command, words: list[Word], program: str) -> None:
        install = self._new_install(command, words[0].at, program)
        chosen = {word.text for name, word in options(words) if name in ("--extra", "--extras", "--group")}
        extras = frozenset(chosen | {word.text for word in words if word.text == projects.ALL_EXTRAS})
        if program == "uv":
            install.python = None  # it fetches the Python that the project asks for
        if file := self._stage.on_host(self._path("pyproject.toml")):
            projects.add_project(self._stage.session, file, install, extras)
        else:
            install.unread.append(
                Gap(f"the project installed at {install.at}", "its pyproject.toml was not found")
            )
        folder = command.settings.get("UV_PROJECT_ENVIRONMENT")
        self._stage.environments.append(self._path(folder.text if folder else ".venv"))
        self._record(command, install)

    def _conda(self, command: Command, words: list[Word]) -> None:
        installs = conda.read_command(self._stage.session, words, self._open)
        if installs:
            self._plan.python = installs[0].python
        for install in installs:
            self._record(command, install)

    def _record(self, command: Command, install: Install, installs: bool = True) -> None:
        if not command.certain:
            install.doubt = "a condition that only the build can evaluate decides whether it runs"
        if installs:
            self._plan.installs.append(install)
        switched_on = {
            name for name, word in command.settings.items() if word.text.lower() in ("1", "true", "on")
        }
        wants_cuda = any(_CMAKE_CUDA.search(word.text) for word in command.settings.values())
        for wanted in install.wanted:
            known = self._known.get(wanted.name)
            if packages.is_compiler(wanted.name):
                self._stage.has_compiler = None  # whether it is on the PATH is not known
            elif wanted.constraint or wanted.index or wanted.markers or install.tool == "conda":
                continue
            elif (known and known.compiles_under(switched_on)) or (wants_cuda and "cpp" in wanted.name):
                self._compiles(
                    command, wanted.name, wanted.at, certain=not install.extra_indexes or not wants_cuda
                )
            elif wanted.from_source:
                self._builds_source(command, wanted.name, wanted.at)

    def _builds_source(self, command: Command, what: str, at: Place) -> None:
        """Any project may have GPU code. An arch list or FORCE_CUDA is the sign that this one does."""
        forced = command.settings.get("FORCE_CUDA", Word("", at)).text == "1"
        if forced or arch_lists(command.settings):
            self._compiles(command, "the project" if what == "." else what, at, certain=forced)

    def _compiles(
        self, command: Command, what: str, at: Place, own: list[ArchList] | None = None, certain: bool = True
    ) -> None:
        only_asks = any(word.text in ("--version", "-V", "--help") for word in command.words)
        if only_asks or not command.certain or self._plan.image is None:
            return
        self._plan.compilations.append(
            Compilation(what, at, self._plan.image, self._stage.has_compiler, certain)
        )
        lists = own or ([] if what in ("nvcc", "hipcc") else arch_lists(command.settings))
        self._plan.arch_lists += [replace(each, used_by=what) for each in lists]

    def _system_packages(self, command: Command, words: list[Word]) -> None:
        for word in words:
            name = re.split(r"[=:]", word.text)[0]
            if packages.is_driver(name) and command.certain:
                self._plan.drivers.append(DriverPackage(name, word.at))
            if packages.is_compiler(name):
                self._stage.has_compiler = None
            self._plan.adds_libraries |= packages.is_cuda_library(name)
            if (python := _PYTHON.match(name)) and python[1] != self._plan.python:
                self._plan.python = None  # which of the two `pip` belongs to is not known

    def _virtual_environment(self, texts: list[str]) -> None:
        if named := re.search(r"(?:python|-p|--python)[ =]?(3\.\d{1,2})\b", " ".join(texts)):
            self._plan.python = named[1]
        folders = [text for text in texts[1:] if not re.match(r"-|venv$|(python)?3\.\d", text)]
        self._stage.environments.append(
            self._path(folders[0] if folders else ".venv" if "uv" in texts else "venv")
        )

    def _installer_script(self, words: list[Word]) -> None:
        """Vendors' installers, run directly or through a shell."""
        word = words[1] if words[0].text in ("sh", "bash") and words[1:] else words[0]
        name, arguments = posixpath.basename(word.text), " ".join(each.text for each in words)
        installs_amdgpu = name == "amdgpu-install" and "--no-dkms" not in arguments
        installs_nvidia = name.startswith("NVIDIA-Linux-") and not re.search(
            r" (-x|--extract-only)", arguments
        )
        if installs_amdgpu or installs_nvidia:
            self._plan.drivers.append(DriverPackage(name, word.at))
        if name == "amdgpu-install" or re.search(r"cuda.*\.(run|sh)$", name):
            self._stage.has_compiler, self._plan.adds_libraries = None, True
        if re.search(r"conda|forge|pyenv|update-alternatives", name, re.IGNORECASE):
            self._plan.python = None


def _unwrapped(words: list[Word]) -> list[Word]:
    """Without a leading `python -m` or `conda run -n NAME`."""
    texts = [posixpath.basename(word.text) for word in words]
    if texts[0] in (*_CONDAS, "poetry", "uv") and texts[1:2] == ["run"]:
        start = next((at for at, text in enumerate(texts) if re.fullmatch(r"(pip|python)[\d.]*", text)), 0)
        words, texts = words[start:], texts[start:]
    if "-m" in texts[1:3] and texts[texts.index("-m") + 1 :][:1] in (["pip"], ["uv"]):
        return words[texts.index("-m") + 1 :]
    return words
