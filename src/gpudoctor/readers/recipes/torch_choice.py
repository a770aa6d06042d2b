"""Which build of PyTorch pip or uv would take."""

from dataclasses import dataclass, field

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from gpudoctor.matrix import Matrix, TorchBuild
from gpudoctor.matrix.builds import TORCH_INDEX, parse_variant
from gpudoctor.readers.recipes import indexes
from gpudoctor.readers.recipes.images import MUSL, UNKNOWN_VERSION
from gpudoctor.readers.recipes.markers import Platform
from gpudoctor.readers.recipes.plan import Choice, Install, Wanted
from gpudoctor.snapshot import Build, Gap
from gpudoctor.snapshot.recipe import Conflict
from gpudoctor.versions import numbers


@dataclass
class Request:
    """All that one installation asks of torch."""

    wanted: Wanted
    releases: set[str] | None = None  # those that its companions allow
    because: list[str] = field(default_factory=list)  # those companions

    def admits(self, version: str) -> bool:
        release = version.partition("+")[0]
        return admits(self.wanted.specifier, version) and (self.releases is None or release in self.releases)


def admits(specifier: SpecifierSet, version: str) -> bool:
    try:
        return specifier.contains(Version(version), prereleases=True)
    except InvalidVersion:
        return False


def searched_indexes(install: Install, wanted: Wanted) -> list[str]:
    """In uv's order of priority. pip has none."""
    if wanted.index:
        return [wanted.index]
    if install.torch_backend and install.tool == "uv":
        return [TORCH_INDEX + install.torch_backend]
    main = indexes.PYPI if install.index is None else install.index
    return [each for each in (*install.extra_indexes, main) if each]


class TorchChooser:
    def __init__(self, matrix: Matrix, platform: Platform, install: Install, request: Request) -> None:
        self._platform, self._install, self._request = platform, install, request
        self._wanted, self._at = request.wanted, request.wanted.at
        self._builds = [
            build
            for build in matrix.torch_builds
            if build.machine == platform.machine and not (platform.windows and build.linux_only)
        ]
        self._indexes = searched_indexes(install, request.wanted)

    def choose(self) -> list[Choice | Conflict | Gap]:
        offers = self._offers()
        matching = [
            (version, build, index) for version, build, index in offers if self._request.admits(version)
        ]
        usable = [offer for offer in matching if not self._obstacle(offer[1])]
        # Nightlies outrank every release, and a private index may hold anything.
        unlisted = [each for each in self._indexes if indexes.torch_builds_on(each, self._builds) is None]
        decisive = [each for each in unlisted if indexes.variant_of(each) or each == self._indexes[-1]]
        if usable and (not decisive or (self._wanted.pin and "+" in max(usable, key=_rank)[0])):
            _, build, index = max(usable, key=_rank)
            return [Choice(build.as_build(self._platform.windows), self._at, self._reason(index))]
        if matching and not decisive:
            return [self._cannot_install(max(matching, key=_rank)[1])]
        return self._beyond_the_tables(offers, decisive)

    def _offers(self) -> list[tuple[str, TorchBuild, str]]:
        offers: list[tuple[str, TorchBuild, str]] = []
        for index in self._indexes:
            if not indexes.is_pypi(index):
                offers += [
                    (each.label, each, index) for each in indexes.torch_builds_on(index, self._builds) or ()
                ]
            elif self._platform.windows:
                offers += [(each.version, each, index) for each in self._builds if each.backend == "cpu"]
            else:
                offers += [(each.version, each, index) for each in self._builds if each.pypi_default]
            if offers and self._install.tool == "uv" and not self._install.best_match:
                break  # uv looks no further than the first index that has the package
        return offers

    def _obstacle(self, build: TorchBuild) -> str | None:
        python, glibc = self._platform.python, self._platform.glibc
        if glibc == MUSL:
            return "Alpine has musl, and PyTorch's wheels need glibc"
        if glibc and numbers(glibc) < numbers(build.glibc):
            return f"it needs glibc {build.glibc}, and this system has {glibc}"
        known = {each for other in self._builds for each in other.pythons}
        if python in known and python not in build.pythons:
            return f"it has wheels for Python {build.pythons[0]} to {build.pythons[-1]}, and this is {python}"
        return None

    def _reason(self, index: str) -> str:
        source = indexes.label(index)
        if self._wanted.pin:
            return f"from {source}"
        limits = [
            *self._request.because,
            *([f"Python {self._platform.python}"] if self._platform.python else []),
        ]
        reason = f"the newest on {source}" + (f" for {' and '.join(limits)}" if limits else "")
        beaten = [each for each in self._indexes if each != index and indexes.variant_of(each)]
        return f"{reason}, which outranks those on {indexes.label(beaten[0])}" if beaten else reason

    def _cannot_install(self, build: TorchBuild) -> Conflict:
        python = build.pythons[-1]
        advice = f"Use Python {python} with glibc {build.glibc} or later, as in python:{python}-slim"
        return Conflict(f"torch {build.label}", self._obstacle(build) or "", advice, self._at)

    def _beyond_the_tables(
        self, offers: list[tuple[str, TorchBuild, str]], unlisted: list[str]
    ) -> list[Choice | Conflict | Gap]:
        """No known build matches, or an index that we cannot list decides. The names may still tell much."""
        release, _, local = (self._wanted.pin or "").partition("+")
        named = [each for each in (unlisted or self._indexes) if indexes.variant_of(each)]
        variant = local or (named and indexes.variant_of(named[0])) or ""
        backend, runtime = parse_variant(variant) or (None, None)
        sources = ", ".join(map(indexes.label, self._indexes)) or "no index"
        found: list[Choice | Conflict | Gap] = []
        if release and (variant or not unlisted):
            version = ".".join(map(str, numbers(release))) if release.replace(".", "").isdigit() else release
            build = Build(
                "torch", f"{version}+{variant}" if variant else version, backend=backend, runtime=runtime
            )
            found.append(Choice(build, self._at, "as pinned"))
            if (
                local
                and offers
                and not unlisted
                and not any(each.variant == local and "+" in v for v, each, _ in offers)
            ):
                why = f"it is not on {sources}"
                found.append(
                    Conflict(
                        f"torch=={self._wanted.pin}",
                        why,
                        f"Add --extra-index-url {TORCH_INDEX}{local}",
                        self._at,
                        certain=False,
                    )
                )
        elif unlisted and backend:
            build = Build("torch", f"{UNKNOWN_VERSION}+{variant}", backend=backend, runtime=runtime)
            found.append(Choice(build, self._at, f"from {sources}"))
        elif (
            named
            and offers
            and not unlisted
            and any(self._request.admits(each.version) for each in self._builds)
        ):
            asked = " with ".join([f"torch{self._wanted.specifier}", *self._request.because])
            why = f"{sources} has only torch {offers[0][1].version} to {offers[-1][1].version}"
            found.append(
                Conflict(asked, why, "Ask for one of those, or use the index of another variant", self._at)
            )
        else:
            found.append(Gap(f"the torch of {self._at}", f"what {sources} would give for it is not known"))
        return found


def _rank(offer: tuple[str, TorchBuild, str]) -> Version:
    """The highest version wins, and 2.5.1+cu121 is higher than 2.5.1."""
    return Version(offer[0])
