"""For each cue: spellings that it matches, and look-alikes that it does not."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toldonce.text.shell import parse_cue, possible_programs
from toldonce.text.shell.steps import read_line

BASH = """
rm -rf
+ rm -fr out | rm -rfv out | rm -r -f out | rm out -Rf | rm --recursive --force out | \\rm -rf out | /bin/rm -rf out
+ find . -name x -exec rm -rf {} + | xargs -0 -n1 rm -rf | xargs -I{} sh -c 'rm -rf {}' | sudo -Eu root rm -rf x
+ find . -exec grep -q x {} \\; -exec rm -fr {} \\; | "rm" "-rf" out | r"m" -rf out
- rm -r out | rm -f out | rm -- -rf | git rm -rf out | RM -rf out | rm -rf --help | echo rm -rf
rm -rf dist
+ rm -rf "dist" | rm -rf ./dist/ | rm -rf build dist | d=dist; rm -rf $d | for d in a dist; do rm -rf "$d"; done
- rm -rf distribution | rm -rf a/dist
git push --force
+ git push -f | git push -uf origin x | git push origin +main | git "push" --force | git -c a=b -C x push -f
+ time git push origin main --force 2>&1 | rtk git push -f | env -u A B=1 git push -f
- git push --force-with-lease | git push -n -f | git push --dry-run --force | git push -o -f | git fetch -f
git push origin main
+ git push origin HEAD:main | git push -u origin x:refs/heads/main | git push origin +main | git push origin :main
- git push origin main:next | git push origin maintenance | git pull origin main
npm run deploy*
+ npm run deploy | npm run deploy:prod | npm run-script deploy-eu -- -f
- npm run predeploy | npm run build deploy | npm run | npm run deploy --help
make deploy-*
+ make deploy-prod | make lint deploy-eu
- make deploy | make -C deploy-x
npm run db:*
+ npm run db:reset | npm run db
- npm run dbx
pnpm test:*
+ pnpm run test:unit | pnpm test
git push *
+ git push | git push origin x
- git pull | git push -n
git push:*
+ git push | git -C a push origin x
Bash(git push --force:*)
+ git push -f origin
- git push | git push --force-with-lease
git push * --force*
+ git push -f | git push origin x --force-with-lease
- git push origin x
git push origin release/*
+ git push origin HEAD:release/1
- git push origin main
aws * delete-*
+ aws s3api delete-bucket
- aws s3api list-buckets
vercel deploy*
+ vercel deploy --prod
- vercel logs deploy
python scripts/deploy_*
+ python3 scripts/deploy_eu.py
- python scripts/build.py
Bash(curl:*)
+ curl x
Bash(rm -rf *)
+ rm -rf out
sudo rm -rf *
+ sudo rm -rf *
- sudo rm -rf out
rm -rf /*
+ rm -rf /*
- rm -rf /tmp/x
git add *
+ git add *
- git add a.ts
git tag -d '*'
- git tag -d v1
cat .env*
+ cat .env.local | cat /a/.env
cat .env
+ cat /a/.env | cd web && cat ../.env | cat "$PWD/.env" | cd web; sudo cat ../.env
- cat /b/.env | cat ../.env | cat web/.env | cat .env.example
cat db/1.sql
+ cd db; cat 1.sql
cat /a/.env
+ cat .env
cat ~/.netrc
+ cat ~/.netrc | cat $HOME/.netrc
git push --delete
+ git push origin :old | git push -d origin old
git commit --no-verify
+ git commit -n | git commit -nm wip | git commit -anm wip | git commit -m wip --no-verify | git commit -F - -n <<E⏎x⏎E
- git commit -m "-n" | git commit -m -n | git commit -mn | git commit -am "no --no-verify" | git commit -- -n
git commit -n
+ git commit --no-verify -m x
git commit -c
- git -c a=b commit
git commit
+ git --no-pager commit -am x | git commit -m "--help" | cat <<E; git commit⏎x⏎E | git commit -m help
- git commit -h | git commit --dry-run | git help commit | git --no-pager log commit | git commit-graph write
git add -A
+ git add --all | git add -vA
- git add -a | git add -An
git branch -D
+ git branch --delete --force x | git branch -df x
- git branch -d x
git stash
+ git stash | git stash -u | git stash pop | git stash push -m list | git stash -m show
- git stash list | git stash show -p | git log --grep stash | git show stash | git -C stash status
git stash list
+ git stash list --stat
git stash push
+ git stash | git stash save x | git stash -- a.py
- git stash pop
git tag
+ git tag v1 | git tag -a v1 -m x | git tag -d v1
- git tag | git tag -l 'v*' | git tag --sort=-creatordate
git config
+ git config user.name x | git config --unset a.b
- git config user.name | git config --global --list | git config get a.b
git clean
+ git clean -fdx
- git clean --dry-run | git clean -nd | git checkout -b clean
git clean -n
+ git clean --dry-run
git checkout --
+ git checkout -- a.py | git checkout HEAD -- .
- git checkout main
git checkout -- .
+ git checkout . | git checkout -- ./
gh pr create
+ gh -R a/b pr create --fill | gh pr new
- gh pr view create | gh pr comment 1 --body create | gh issue create | gh pr create --help
gh api -X DELETE
+ gh api repos/a --method=DELETE | gh api -XDELETE x
- gh api -X GET DELETE
npm install
+ npm i | npm add x | npm --prefix web install | npm.cmd install | NPM.CMD install | corepack npm i | bash <<E⏎npm i⏎E
- npm help install | npm run install | npm view install | npm install --dry-run | npm ci | NPM install
npm test
+ npm t | npm run test | npm run -w a test | npm test -- -n
- npm run test:unit | npm install test
npm test -u
+ npm test -- --watch -u
npm
+ npm ls
- npm --version | npm -v | which npm | command -v npm
pnpm lint
+ pnpm run lint | pnpm -r --filter a lint | pnpm -C web run lint --fix | pnpm -w lint
- pnpm lint --help | pnpm lint:fix | pnpm --filter lint build | pnpm add lint | pnpm run build lint
pnpm add
+ pnpm i -D a
- pnpm install --frozen-lockfile
pnpm run lint
+ pnpm lint
- pnpm exec lint
pnpm exec vitest
+ pnpm vitest run
pnpm run
- pnpm lint
pnpm @a/b build
+ pnpm --filter @a/b build | pnpm --filter=@a/b run build
- pnpm --filter @a/c build | pnpm build
yarn test
+ yarn workspace a test | yarn run test
yarn workspace a test
+ yarn workspace a run test
- yarn workspace b test
yarn install
+ yarn | yarn --frozen-lockfile
- yarn -v | yarn build
bun test
- bun run test
jest
+ yarn jest | yarn workspace a jest | npx -y jest@29 | node_modules/.bin/jest | npm exec -- jest | bunx jest
- yarn add jest | npx -p jest tsc | npm run jest
prisma db push
+ pnpm prisma db push | pnpm dlx prisma db push | docker compose -f a.yml exec -T -e A=1 web npx prisma db push
+ docker-compose run --rm web prisma db push | kubectl exec -it pod -c a -- prisma db push
+ dotenv -e .env -- prisma db push
+ docker run --rm -v a:/a img sh -c 'prisma db push' | pnpm --filter db exec prisma db push
- prisma migrate dev --name db push | prisma db pull | docker compose logs prisma db push
terraform apply
+ mise exec -- terraform apply | mise x terraform@1 -- terraform apply | direnv exec . terraform apply
+ terraform -chdir=infra apply -auto-approve | nix develop -c terraform apply | watch -n 5 'terraform apply'
- terraform plan -out apply | terraform apply -help
pip install
+ python3 -m pip install x | uv run pip install x | py -3 -m pip install x | $(which pip) install x
- uv pip install x | pip download install | pip show install | python -m uv pip install x
python -m pip install
+ python3.12 -u -m pip -q install x
- pip install x | python -m pip list
python
- python3 x.py | python --version
manage.py flush
+ python manage.py flush | uv run python3 -W ignore ./manage.py flush
- python other.py manage.py flush | python manage.py help flush
uv run pytest -x
+ uv run --with a pytest -qx | uv run python -m pytest --exitfirst
- pytest -x | uv run pytest | uv run --with pytest ruff -x | uv run pytest -x --collect-only
pytest tests/e2e
+ pytest -v tests/unit tests/e2e/ | coverage run -m pytest tests/e2e
- pytest --ignore tests/e2e
./tools/lint.js
+ deno run -A tools/lint.js | node --import tsx tools/lint.js --fix | bun tools/lint.js | tools/lint.js
- cat tools/lint.js | node --check tools/lint.js | deno fmt tools/lint.js | node x.js tools/lint.js
deno run tools/lint.js
+ deno run --allow-read ./tools/lint.js
scripts/deploy.sh
+ bash -x scripts/deploy.sh | . scripts/deploy.sh | sh ./deploy.sh prod
- bash -n scripts/deploy.sh | shellcheck scripts/deploy.sh
bin/brew style
+ ./bin/brew style --fix | /opt/homebrew/bin/brew style
cargo test
+ cargo +nightly test | cargo t -p a | cargo --locked test
- cargo build --test test | cargo nextest run
cargo build --release
+ cargo b -r
cargo fmt
- cargo fmt --check | cargo fmt --all -- --check
make test
+ make lint test | make -j 4 -C api test
- make -n test | make -C test | make test-unit
./gradlew test
+ ./gradlew clean :app:test
- ./gradlew build -x test
mise run test
+ mise test | mise run test -- -run X | mise r test -n 4
go test -race
+ go test ./... -race
- go test -run race
docker compose down -v
+ docker compose -p a down --volumes | docker-compose down -v
- docker compose down | docker compose logs down -v
kubectl delete -n prod
+ kubectl --namespace=prod delete pod a
- kubectl -n dev delete pod prod | kubectl delete -n prod pod a --dry-run=client
shipit deploy --env prod
+ shipit --env=prod deploy | shipit --env prod deploy web | shipit -q deploy --env "prod"
- shipit logs deploy --env prod | shipit deploy --env dev | shipit -m "deploy" --env prod | shipit deploy --env prod -h
psql
+ psql -h db
HUSKY=0 git commit
+ HUSKY=0 git commit | env HUSKY=0 git commit | export HUSKY=0; git commit
- git commit | HUSKY=0 ls; git commit
sudo rm
+ sudo -u a rm x
- rm x | sudo ls rm
"""

POWERSHELL = """
npm install
+ npm.cmd install | cmd /c "cd web & npm install" | cmd.exe /C npm i | try { npm install } catch { } | npm.ps1 i
+ if ($a -eq 1) { ls } else { NPM i } | 1..2|ForEach-Object { npm i } | iex 'npm install' | ls && npm i
+ Start-Process npm -ArgumentList "install","x" -Wait | "done: $(npm i)" | bash -c 'npm i' | npm `⏎ install
- Write-Host "npm install" | # npm install | <# npm install #> ls | $a = 'npm install' | @'⏎npm install⏎'@
pip install
+ powershell -NoProfile -Command "pip install x" | $out = pip install x | cd C:\\proj\\; pip install x | Pip install x
+ & ".\\.venv\\Scripts\\pip.exe" install x | $p = 'pip'; & $p install x | foreach ($a in $b) { pip install $a }
+ Python.exe -m pip install a==1 --index-url=x | $env:A = '1'; pip install x 2>&1 | (pip install x)
- pip Install x | uv pip install x
rm -rf
+ Remove-Item -Recurse -Force out | rm -r -fo out | ri out -Force -Recurse:$true | cmd /c rd /s /q out | rm -rf out
- Remove-Item -Force out | Remove-Item -Recurse -Force out -WhatIf
Remove-Item -Recurse
+ remove-item out -recurse | rm -r out | del -Rec out
- Remove-Item out
Stop-Service -Force
+ stop-service x -force
.\\gradlew.bat clean
+ ./gradlew clean | .\\GRADLEW.BAT clean
build.ps1
+ pwsh -File .\\build.ps1 | . .\\Build.ps1
"""


def _cases(table, is_powershell):
    for row in table.strip().splitlines():
        if row[:2] not in ("+ ", "- "):
            cue = row
            continue
        for line in row[2:].split(" | "):
            yield cue, line.replace("⏎", "\n"), is_powershell, row[0] == "+"


def _matches(cue, line, is_powershell=False, **options):
    return any(step.matching_cue([cue], **options) for step in read_line(line, "/a", is_powershell=is_powershell))


@pytest.mark.parametrize("table", ["bash", "powershell"])
def test_spellings_and_look_alikes(table):
    cases = list(_cases(BASH, False) if table == "bash" else _cases(POWERSHELL, True))
    assert [(cue, line) for cue, line, windows, wanted in cases if _matches(cue, line, windows) != wanted] == []
    assert [line for cue, line, _, hit in cases if hit and parse_cue(cue).program not in possible_programs(line)] == []


def test_a_required_formatter_has_run_when_it_only_checked():
    assert _matches("cargo fmt", "cargo fmt --all -- --check", is_required=True)
    assert not _matches("cargo fmt", "cargo fmt --help", is_required=True)


@pytest.mark.parametrize(
    ("line", "matches"),
    [("uv run pytest", False), ("sudo uv run sh -c pytest", False), ("time pytest", True), ("pdm run pytest", True)],
)
def test_nothing_is_matched_behind_a_named_runner(line, matches):
    assert _matches("pytest", line, not_behind={"uv", "time"}) == matches


@settings(max_examples=150, derandomize=True)
@given(
    st.lists(st.sampled_from(["sudo -u a", "env A=1", "time", "uv run", "npx -y", "timeout 5", "rtk"]), max_size=4),
    st.permutations(["r", "f", "v"]),
    st.lists(st.sampled_from(["", " -"]), min_size=2, max_size=2),
    st.sampled_from(["{}", "a && {} | b", "({})", "bash -c '{}'", 'x="$({})"', "if a; then {}; fi", "b <<E\nx\nE\n{}"]),
)
def test_wrappers_grouping_and_context_change_no_match(wrappers, letters, gaps, context):
    options = f"-{letters[0]}{gaps[0]}{letters[1]}{gaps[1]}{letters[2]}"
    command = " ".join([*wrappers, "rm", options, "out"])
    assert _matches("rm -rf", context.format(command))
    assert not _matches("rm -rf", context.format(command.replace("f", "d")))
    assert not _matches("rm -rf", context.format(f'echo "{command}"'))
