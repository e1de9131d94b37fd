"""What is known of common tools: their subcommands, their options, and the forms that only look.

Options are listed under a program or a subcommand, each with its synonyms and its usual name last. After the name,
`=` says that it takes a value, `?` that the command then changes nothing, and `!` that it then only checks.
`-D>--delete,--force` stands for several.
"""

from functools import cache
from typing import NamedTuple

_PACKAGES = "-g|--global -D|--dev|--save-dev -E|--save-exact --registry= --tag= "
_PIP_INSTALL = (
    "-r|--requirements|--requirement= -c|--constraint= -e|--editable= -t|--target= -i|--index-url= -U|--upgrade "
    "--extra-index-url= -f|--find-links= "
)
_UV_RUN = (
    "-w|--with= --with-editable= --with-requirements= --from= --package= --group= --only-group= --no-group= --extra= "
    "--env-file= --index= --index-url= --default-index= --python-platform= --resolution= --exclude-newer= "
)
_IN_CONTAINER = (
    "-e|--env= --env-file= -u|--user= -w|--workdir= -v|--volume= -p|--publish= --name= --entrypoint= --network= "
    "--net= --platform= --mount= -l|--label= --index= -m|--memory= --cpus= --add-host= --pull= --gpus= --cap-add= "
    "--restart= -h|--hostname= -d|--detach -i|--interactive -t|--tty "
)
_COMPOSE = "-f|--file= -p|--project-name= --profile= --env-file= --project-directory= --progress= --ansi= "
_MESSAGE = "-m|--message= -F|--file= "
_GH_TEXT = "-t|--title= -b|--body= -F|--body-file= -l|--label= -a|--assignee= -m|--milestone= -p|--project= "
_GREP = (
    "-e|--regexp= -f|--file= -m|--max-count= -A|--after-context= -B|--before-context= -C|--context= --include= "
    "--exclude= --exclude-dir= -l|--files-with-matches -c|--count -q|--quiet "
)
_COPY = "-f|--force -t|--target-directory= -T|--no-target-directory -S|--suffix= -n|--no-clobber "
_TERRAFORM = "-var= -var-file= -target= -out= --auto-approve|-auto-approve -help?"
_GRADLE = "-p|--project-dir= -x|--exclude-task= -b|--build-file= --tests= -m|--dry-run?"
_MAVEN = "-f|--file= -pl|--projects= -P|--activate-profiles= -s|--settings= -T|--threads= -rf|--resume-from="
_VIM = "-c= --cmd= -S= -u= -i="
_SHELL = "-o= -O= --rcfile= -n?"
_NODE = "-r|--require= --import= --loader= -e|--eval= -p|--print= --env-file= -C|--conditions= -c|--check? "

_OPTIONS = {
    "git": "-C= -c= --git-dir= --work-tree= --namespace= --config-env=",
    "git add": "-A|--all -f|--force -u|--update -p|--patch -n|--dry-run?",
    "git apply": "--check? --stat? --numstat? --summary? -p= -R|--reverse",
    "git branch": "-d|--delete -D>--delete,--force -f|--force -m|--move -M>--move,--force -c|--copy -l|--list? "
    "-u|--set-upstream-to= --show-current? --contains? --no-contains? --merged? --no-merged? --points-at? --sort= "
    "--format= -a|--all -r|--remotes",
    "git checkout": "-b= -B= --orphan= -f|--force -t|--track -d|--detach -p|--patch",
    "git cherry-pick": "-n|--no-commit -m|--mainline= -X|--strategy-option=",
    "git clean": "-f|--force -e|--exclude= -n|--dry-run?",
    "git clone": "-b|--branch= --depth= -o|--origin= -c|--config=",
    "git commit": _MESSAGE + "-n|--no-verify -a|--all -s|--signoff -C|--reuse-message= -c|--reedit-message= --author= "
    "--date= --fixup= --squash= --trailer= -t|--template= --cleanup= -e|--edit -p|--patch -S|--gpg-sign",
    "git config": "-f|--file= --get? --get-all? --get-regexp? -l|--list?",
    "git fetch": "-f|--force -p|--prune --depth=",
    "git log": "-n|--max-count= --grep= --author= --since= --until= -S= -G= -L=",
    "git merge": _MESSAGE + "-s|--strategy= -X|--strategy-option=",
    "git mv": "-f|--force -n|--dry-run?",
    "git notes": _MESSAGE,
    "git pull": "-r|--rebase -f|--force -s|--strategy= -X|--strategy-option=",
    "git push": "-f|--force -d|--delete -u|--set-upstream -o|--push-option= --repo= -n|--dry-run?",
    "git rebase": "-i|--interactive --onto= -x|--exec= -s|--strategy= -X|--strategy-option= --show-current-patch?",
    "git restore": "-s|--source= -S|--staged -W|--worktree -p|--patch",
    "git revert": "-n|--no-commit -m|--mainline=",
    "git rm": "-f|--force -n|--dry-run?",
    "git stash": "-m|--message= -u|--include-untracked -a|--all -k|--keep-index",
    "git switch": "-c|--create= -C|--force-create= --orphan= -f|--discard-changes|--force -d|--detach -t|--track",
    "git tag": _MESSAGE + "-a|--annotate -d|--delete -f|--force -s|--sign -u|--local-user= -l|--list? -v|--verify? "
    "--contains? --merged? --points-at? --sort= --format=",
    "git worktree": "-f|--force -b= -B= -d|--detach -n|--dry-run?",
    "gh": "-R|--repo= --json= -q|--jq= --template= --search=",
    "gh api": "-X|--method= -f|--raw-field= -F|--field= -H|--header= --input=",
    "gh issue": _GH_TEXT,
    "gh pr create": _GH_TEXT + "-d|--draft -B|--base= -H|--head= -r|--reviewer= -f|--fill -w|--web",
    "gh pr comment": _GH_TEXT,
    "gh pr edit": _GH_TEXT + "-B|--base=",
    "gh pr merge": "-s|--squash -m|--merge -r|--rebase -d|--delete-branch -b|--body= -F|--body-file= -t|--subject=",
    "gh pr review": "-a|--approve -r|--request-changes -c|--comment -b|--body= -F|--body-file=",
    "gh release": "-t|--title= -n|--notes= -F|--notes-file= -d|--draft -p|--prerelease --target=",
    "npm": _PACKAGES + "-C|--prefix= -w|--workspace= --loglevel= --cache= --userconfig= -f|--force --omit=",
    "npm exec": "--package= -c|--call=",
    "npx": "-p|--package= -c|--call= -w|--workspace= --prefix= --registry= -y|--yes",
    "pnpm": _PACKAGES + "-C|--prefix|--dir= -F|--filter= --filter-prod= -r|--recursive -w|--workspace-root --reporter= "
    "--loglevel= --workspace-concurrency= --package=",
    "pnpx": "--package=",
    "yarn": _PACKAGES + "--cwd=",
    "yarn dlx": "-p|--package=",
    "bun": _PACKAGES + "--cwd= -F|--filter= -e|--eval= --env-file=",
    "bunx": "-p|--package=",
    "deno": "-c|--config= --import-map= --cert= --location= --seed= -A|--allow-all --filter=",
    "deno fmt": "--check!",
    "node": _NODE,
    "tsx": _NODE + "--tsconfig=",
    "ts-node": _NODE + "-P|--project=",
    "turbo": "-F|--filter= --cwd= --concurrency= --dry|--dry-run?",
    "prisma": "--schema= --config= -n|--name=",
    "prettier": "-w|--write -c|--check! -l|--list-different! --config= --ignore-path=",
    "eslint": "-c|--config= --ext= -f|--format= --max-warnings= --rule=",
    "jest": "-u|--updateSnapshot -t|--testNamePattern= -c|--config= --listTests?",
    "vitest": "-u|--update -t|--testNamePattern= -c|--config= -w|--watch -r|--root= --project= --reporter= --dir=",
    "playwright": "-u|--update-snapshots -g|--grep= -c|--config= --project= --list?",
    "tsc": "-p|--project= -b|--build -w|--watch",
    "python": "-m= -c= -W= -X=",
    "pip": "--python= --proxy= --cache-dir= --log= --timeout=",
    "pip install": _PIP_INSTALL,
    "uv": "--directory= --project= -p|--python= --cache-dir= --config-file= --color=",
    "uv add": "--group= --package= --optional= -r|--requirements=",
    "uv lock": "-U|--upgrade -P|--upgrade-package= --check!",
    "uv pip install": _PIP_INSTALL,
    "uv run": _UV_RUN,
    "uv sync": _UV_RUN + "-U|--upgrade -P|--upgrade-package= --check!",
    "uv tool": _UV_RUN,
    "uvx": _UV_RUN + "-p|--python= --directory=",
    "poetry": "-C|--directory= -P|--project= -G|--group=",
    "pdm": "-p|--project= -G|--group=",
    "pipx": "--spec= --python=",
    "hatch": "-e|--env= -p|--project=",
    "pixi": "-e|--environment= --manifest-path=",
    "conda": "-n|--name= -p|--prefix= -c|--channel= --cwd=",
    "pytest": "-k= -m= -p= -c= -o= -W= -n|--numprocesses= -x|--exitfirst --maxfail= --tb= --ignore= --deselect= "
    "--rootdir= --lf|--last-failed --co|--collect-only? --fixtures? --markers?",
    "ruff": "--config= --select= --ignore=",
    "ruff format": "--check! --diff?",
    "black": "--check! --diff? -l|--line-length= --config=",
    "isort": "-c|--check-only|--check! --diff?",
    "pre-commit": "-a|--all-files -c|--config=",
    "tox": "-e= -c|--conf=",
    "cargo": "-C= -Z= --config= --color= --manifest-path= -p|--package= -F|--features= --target= --profile= -j|--jobs= "
    "--bin= --test= --example= --exclude= -r|--release --all|--workspace",
    "cargo fmt": "--check!",
    "cargo publish": "-n|--dry-run?",
    "cargo update": "-n|--dry-run? --precise=",
    "rustfmt": "--check! --edition=",
    "go": "-C= -run= -tags= -o= -count= -timeout= -bench= -ldflags= -coverprofile= -p= -parallel= -mod= -n?",
    "go mod": "-diff!",
    "dotnet": "-c|--configuration= -f|--framework= --project= --filter= --verify-no-changes!",
    "ruby": "-e= -I= -r= -C= -c?",
    "perl": "-e= -E= -I= -M= -c?",
    "php": "-r= -d= -c= -l?",
    "rubocop": "-a|--auto-correct|--autocorrect -A|--autocorrect-all -c|--config= --only=",
    "rake": "-f|--rakefile= -C|--directory= -T|--tasks? -n|--dry-run?",
    "composer": "-d|--working-dir=",
    "make": "-C|--directory= -f|--makefile|--file= -I|--include-dir= -o= -W= -j|--jobs -B|--always-make "
    "-n|--just-print|--recon|--dry-run? -q|--question?",
    "just": "-f|--justfile= -d|--working-directory= -l|--list? -s|--show? --summary? -n|--dry-run?",
    "task": "-d|--dir= -t|--taskfile= -l|--list? -a|--list-all? --summary? -n|--dry?",
    "mise": "-C|--cd= -E|--env= -j|--jobs=",
    "mise run": "-n|--dry-run?",
    "gradle": _GRADLE,
    "mvn": _MAVEN,
    "bazel": "--output_base= --config= -c|--compilation_mode=",
    "docker": "-H|--host= --context= --config= --log-level=",
    "docker build": "-t|--tag= -f|--file= --build-arg= --target= --platform=",
    "docker compose": _COMPOSE,
    "docker compose down": "-v|--volumes --rmi= -t|--timeout=",
    "docker compose exec": _IN_CONTAINER,
    "docker compose logs": "-f|--follow -n|--tail=",
    "docker compose rm": "-f|--force -v|--volumes",
    "docker compose run": _IN_CONTAINER,
    "docker compose up": "-d|--detach",
    "docker exec": _IN_CONTAINER,
    "docker rm": "-f|--force -v|--volumes",
    "docker rmi": "-f|--force",
    "docker run": _IN_CONTAINER,
    "docker system": "-a|--all -f|--force --filter=",
    "kubectl": "-n|--namespace= --context= --cluster= --kubeconfig= --user= -o|--output= -l|--selector= "
    "-c|--container= -A|--all-namespaces -f|--filename= -k|--kustomize=",
    "kubectl logs": "-f|--follow",
    "helm": "-n|--namespace= --kube-context= --kubeconfig= -f|--values= --set= --version=",
    "terraform": _TERRAFORM,
    "terraform fmt": "-check!",
    "aws": "--profile= --region= --output= --endpoint-url= --query= --dryrun|--dry-run?",
    "gcloud": "--project= --account= --configuration= --format= --region= --zone=",
    "apt": "-y|--assume-yes|--yes -o|--option= -t|--target-release= -s|--simulate|--dry-run?",
    "brew": "-n|--dry-run?",
    "systemctl": "-H|--host= -t|--type=",
    "rm": "-r|-R|--recursive -f|--force -d|--dir -v|--verbose",
    "cp": _COPY + "-r|-R|--recursive -a>--archive,--recursive",
    "mv": _COPY,
    "ln": _COPY + "-s|--symbolic -n|--no-dereference",
    "install": _COPY + "-m|--mode= -o|--owner= -g|--group= -d|--directory",
    "mkdir": "-p|--parents -m|--mode=",
    "touch": "-d|--date= -r|--reference= -t= -c|--no-create",
    "truncate": "-s|--size= -r|--reference=",
    "chmod": "-R|--recursive",
    "chown": "-R|--recursive",
    "tee": "-a|--append",
    "sed": "-e|--expression= -f|--file= -i|-I|--in-place -n|--silent|--quiet -r|-E|--regexp-extended",
    "awk": "-F|--field-separator= -v|--assign= -f|--file= -i|--include=",
    "sd": "-p|--preview? -f|--flags= -n|--max-replacements=",
    "yq": "-i|--in-place|--inplace -o|--output-format= -p|--input-format= -I|--indent= --from-file= --expression=",
    "dasel": "-f|--file= -t|--type= -v|--value= -s|--selector= -r|--read= -w|--write= -o|--out=",
    "ast-grep": "-U|--update-all -i|--interactive -p|--pattern= -r|--rewrite= --rule= -l|--lang= -c|--config= --globs=",
    "ed": "-p|--prompt=",
    "ex": _VIM,
    "vi": _VIM,
    "vim": _VIM,
    "nvim": _VIM,
    "patch": "-p|--strip= -i|--input= -d|--directory= -o|--output= -R|--reverse",
    "grep": _GREP + "-r|-R|--recursive",
    "rg": _GREP + "-g|--glob= -t|--type= -T|--type-not= -r|--replace= -M|--max-columns= --max-depth=",
    "head": "-n|--lines= -c|--bytes=",
    "tail": "-n|--lines= -c|--bytes= -f|--follow",
    "bat": "-r|--line-range= -l|--language= --style=",
    "nl": "-b= -n= -s= -v= -w=",
    "sort": "-o|--output= -k|--key= -t|--field-separator=",
    "curl": "-X|--request= -H|--header= -d|--data= -o|--output= -u|--user= -F|--form= -w|--write-out= -k|--insecure "
    "-A|--user-agent= -m|--max-time= -O|--remote-name -L|--location -s|--silent",
    "wget": "-O|--output-document= -P|--directory-prefix= --spider?",
    "rsync": "-e|--rsh= --exclude= --include= -n|--dry-run?",
    "pkill": "-f|--full -u|--euid= --signal=",
    "psql": "-h|--host= -p|--port= -U|--username= -d|--dbname= -c|--command= -f|--file=",
    "mysql": "-h|--host= -P|--port= -u|--user= -D|--database= -e|--execute=",
    "find": "-name= -iname= -path= -type= -regex= -newer= -maxdepth= -mindepth=",
    "sh": _SHELL,
    "sudo": "-u|--user= -g|--group= -h|--host= -p|--prompt= -C= -D|--chdir= -R= -T= -U=",
    "doas": "-u= -C=",
    "env": "-u|--unset= -C|--chdir=",
    "time": "-f|--format= -o|--output=",
    "nice": "-n|--adjustment=",
    "ionice": "-c|--class= -n|--classdata=",
    "exec": "-a=",
    "command": "-v? -V?",
    "stdbuf": "-i= -o= -e=",
    "timeout": "-s|--signal= -k|--kill-after=",
    "watch": "-n|--interval=",
    "flock": "-w|--timeout= -E=",
    "caffeinate": "-t= -w=",
    "xargs": "-I= -J= -n|--max-args= -P|--max-procs= -d|--delimiter= -L= -s= -a|--arg-file= -E=",
    "xvfb-run": "-n|--server-num= -s|--server-args= -e= -f= -p= -w=",
    "dotenv": "-e= -f= -v=",
    "dotenvx": "-f|--env-file= -e|--env=",
    "doppler": "-p|--project= -c|--config=",
    "op": "--env-file= --account=",
    "coverage": "--source= --rcfile= --include= --omit= --data-file=",
}

# Programs that are spelled like another.
_LIKE = {
    name: like
    for like, names in {
        "sh": "bash zsh dash ksh fish",
        "gradle": "gradlew",
        "mvn": "mvnw",
        "make": "gmake",
        "sed": "gsed",
        "awk": "gawk",
        "yq": "jaq tomlq xq",
        "ast-grep": "sg",
        "grep": "egrep fgrep",
        "timeout": "gtimeout",
        "docker": "podman",
        "terraform": "tofu terragrunt",
        "conda": "mamba micromamba",
        "apt": "apt-get",
        "bazel": "bazelisk",
        "bundle": "bundler",
        "python": "python2 python3 py",
        "pip": "pip3",
        "powershell": "pwsh",
    }.items()
    for name in names.split()
}


def _names(text: str) -> frozenset[str]:
    return frozenset(name.replace("/", " ") for name in text.split())


# After these comes a subcommand; after `gh/*`, each subcommand has one of its own.
_GROUPS = _names(
    """git git/stash git/remote git/worktree git/submodule git/notes git/bisect git/lfs git/reflog git/sparse-checkout
    gh gh/* glab glab/* npm npm/run npm/exec npm/cache npm/config npm/audit pnpm pnpm/run pnpm/exec pnpm/dlx pnpm/store
    yarn yarn/run yarn/exec yarn/dlx bun bun/run deno deno/task pip uv uv/pip uv/tool uv/python uv/cache poetry pdm pipx
    pipenv hatch rye pixi conda ruff pre-commit cargo cargo/nextest cargo/insta rustup go go/mod go/work go/tool dotnet
    bundle gem composer composer/run mise mise/run asdf direnv bazel docker docker/compose docker/container docker/image
    docker/volume docker/network docker/system docker/buildx kubectl kubectl/rollout kubectl/config helm terraform
    terraform/state terraform/workspace aws aws/* gcloud apt brew systemctl prisma prisma/db prisma/migrate playwright
    coverage"""
)
# Each operand of these is a task, in any order.
TASK_RUNNERS = _names("make just task rake gradle mvn turbo")
# These have options of several letters after one dash, so none are grouped.
ONE_DASH = _names("find go gofmt terraform mvn java javac xcodebuild swift gcc clang cmake ffmpeg openssl powershell")
# For these, what follows `--` is a file. Others hand it on as options: `npm test -- -u`.
FILES_AFTER_DASHES = _names("git rm cp mv ln cat sed grep rg tee touch head tail")
# To these, a closing `-h` is no call for help.
H_IS_NO_HELP = _names("ls du df free sort tree grep ln chown shutdown rsync tar")
V_IS_VERSION = _names("git node npm npx pnpm yarn bun deno ruby gem bundle php perl docker make tsc brew terraform")

_SUBCOMMAND_SYNONYMS = {
    "npm": "i|in|add|install un|rm|r|remove|unlink|uninstall up|upgrade|update t|tst|test run-script|run x|exec "
    "clean-install|ci list|ls ln|link",
    "pnpm": "i|install rm|un|uninstall|remove up|upgrade|update t|tst|test run-script|run list|ls ln|link",
    "bun": "i|install a|add rm|remove",
    "cargo": "b|build c|check t|test r|run d|doc rm|remove",
    "cargo nextest": "r|run",
    "bundle": "e|exec i|install",
    "gem": "i|install",
    "composer": "i|install u|upgrade|update run-script|run",
    "mise": "r|run x|exec i|install",
    "brew": "rm|remove|uninstall",
    "git": "stage|add",
    "git stash": "save|push",
    "git remote": "rm|remove",
    "gh pr": "new|create co|checkout ls|list",
    "gh issue": "new|create ls|list",
    "helm": "del|delete|un|uninstall",
}
SUBCOMMAND_NAMES = {
    (path, name): names.rpartition("|")[2]
    for path, listed in _SUBCOMMAND_SYNONYMS.items()
    for names in listed.split()
    for name in names.split("|")
}
DEFAULT_SUBCOMMANDS = {"git stash": "push", "yarn": "install", "bundle": "install"}
# Subcommands that only look, where the command before them otherwise acts: `git stash list`.
LOOKING_SUBCOMMANDS = _names("list ls show view status get get-url diff log checks")
# With at most this many operands, these only print.
LISTS_UP_TO = {"git branch": 0, "git tag": 0, "git remote": 0, "git reflog": 0, "git submodule": 0, "git config": 1}

_NODE_OWN = "add audit cache config create dedupe dlx exec help import info init install link ls outdated pack patch "
# Tools that run a project's script with or without `run`, each with its own subcommands, which are no scripts.
OWN_SUBCOMMANDS = {
    "npm": _names(_NODE_OWN + "ci publish prune rebuild run uninstall update version view"),
    "pnpm": _names(_NODE_OWN + "deploy env fetch prune publish rebuild remove run setup store unlink update why"),
    "yarn": _names(_NODE_OWN + "global list publish remove run set unlink up upgrade version why workspace workspaces"),
    "bun": _names(_NODE_OWN + "build pm publish remove run test unlink update upgrade x"),
    "mise": _names("exec help install ls run settings tasks trust uninstall upgrade use version watch"),
    "composer": _names("dump-autoload exec help install remove require run show update validate"),
}
# The option that has a tool work in another folder.
FOLDER_OPTIONS = {
    **dict.fromkeys(("git", "go", "cargo"), "-C"),
    **dict.fromkeys(("make", "uv", "uvx", "poetry", "rake", "patch"), "--directory"),
    **dict.fromkeys(("yarn", "bun", "turbo", "conda"), "--cwd"),
    **dict.fromkeys(("npm", "npx"), "--prefix"),
    **dict.fromkeys(("pnpm", "task"), "--dir"),
    **dict.fromkeys(("env", "sudo"), "--chdir"),
    "mise": "--cd",
    "gradle": "--project-dir",
    "composer": "--working-dir",
    "just": "--working-directory",
    "terraform": "-chdir",
}


class OptionSpec(NamedTuple):
    names: tuple[str, ...]
    mark: str  # `=`, `?`, `!` or none


def tool_of(program: str) -> str:
    """Return the name under which the tables list a program."""
    return _LIKE.get(program) or ("python" if program.startswith("python3.") else program)


def is_listed(tool: str) -> bool:
    return tool in _OPTIONS or tool in _GROUPS


def has_subcommands(path: str) -> bool:
    return path in _GROUPS or (path != "gh api" and f"{path.rpartition(' ')[0]} *" in _GROUPS)


def options_of(path: str) -> dict[str, OptionSpec]:
    """Return the options of a program or a subcommand such as `git commit`, by each of their spellings."""
    while path not in _OPTIONS and " " in path:
        path = path.rpartition(" ")[0]
        if path == "git":
            return {}
    return _options(path) if path in _OPTIONS else {}


@cache
def _options(path: str) -> dict[str, OptionSpec]:
    parent = path.rpartition(" ")[0]
    options = {} if parent in ("", "git") else dict(options_of(parent))  # git's own go before the subcommand only
    for listed in _OPTIONS[path].split():
        typed, _, meant = listed.rstrip("=?!").partition(">")
        names = tuple(meant.split(",")) if meant else (typed.rpartition("|")[2],)
        options |= dict.fromkeys(typed.split("|"), OptionSpec(names, listed[-1] if listed[-1] in "=?!" else ""))
    return options
