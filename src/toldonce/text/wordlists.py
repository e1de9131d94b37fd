"""The word lists, as they are spelled. Those who compare stems pass them through `text.terms` first."""

# Not indexed. A change here must raise `terms.EDITION`.
STOP_WORDS = """
    a about after again all also am an and any are as at be because been before being both but by can could did do does
    doing each for from had has have having he her here him his how i if in into is it its just me more most my no nor
    not of off on once only onto or other our out over own please same she should so some such than that the their them
    then there these they this those through to too until up us very via was we were what when where whether which while
    who whom why will with would you your ok okay thanks thank yes yeah hi hello hey let
    а бы был была были было в вы где да для до его ее если есть же за и из или их к как когда ли мне мы на над не нет
    но о об он она они от по под пожалуйста почему при с со спасибо так то ты у уже что чтобы это этот я
    aber auf bitte danke das dem den der des ein eine einen für ich ist mit nicht oder sie und von wir zu
    au avec ce dans de du el en es est et je la las le les los merci gracias nous para pas por pour que se sur un una
    une y
    的 了 是 在 和 我们 一个 这个 什么 怎么 一下 可以 谢谢 好的
    の は を に が で と です ます する して くだ ださ さい ない
"""

# A prompt of only these words carries on with what was said before.
SMALL_TALK = """
    actually agree ahead alright anyway awesome better bye carry continue cool correct done else exactly fine
    first go going good got great hm hmm huh idea k keep last lgtm like look lot makes maybe mean morning much
    next nice nope now one perfect pick proceed rest right second seem sense sorry sound still stop sure thing
    think though thx try two wait way well work worry wow yep yup
    ага давай дальше делай ладно ок окей отлично привет продолжай супер угу хорошо ja weiter gut oui sí vale
    继续 好 嗯 对 はい 続けて ありがとう
"""

# Words of nearly every request and rule, which a small store cannot tell from rare ones.
COMMON_IN_REQUESTS = """
    aren't can't couldn't didn't doesn't don't hasn't haven't isn't shouldn't wasn't won't
    add always avoid change code create day etc every file find fix get give help instead know make many must need
    never new people prefer project put run say see set show something start take tell time today use want write
    без всегда добавь добавить используй надо никогда нужно сделай сделать только 不要 使用 需要 必须 我想
"""

# Of each line, programmers use the words for one thing, which the embedding model holds further apart.
SYNONYMS = """
    dependency dep library lib package
    column field
    database db
    docs documentation
    config configuration
    repo repository
    folder directory
    function func method
    argument arg parameter param
    delete remove
    upgrade bump
    endpoint route
    auth authentication
    prod production
"""

# The words of any correction, which say nothing of its subject.
COMMON_IN_CORRECTIONS = """
    use wrong stop instead rather told tell said say always never nope nah wait actually sorry meant mean want need
    think like right now still already dont doesnt didnt isnt thats its im ive lets make get go thing way one time
    anymore ever really maybe good great well hmm oh pls sure ask done back revert undo keep try many every repo
    project code yet
"""

# Two corrections that share only one of these need not be about one thing.
COMMON_SUBJECTS = """
    git gh test commit file version readme pr change branch fix add run remove
"""

# Left out when two statements are compared for their subject.
COMMON_IN_STATEMENTS = """
    run listen serve server set must need prefer move switch change current new most
"""

# Of each line, a project picks one for a given purpose.
ALTERNATIVES = """
    npm pnpm yarn bun
    pip uv poetry pipenv conda
    postgres mysql mariadb sqlite mongodb
    jest vitest mocha jasmine
    pytest unittest
    tabs spaces
    rebase squash
    main master trunk
    true false
    before after
    monday tuesday wednesday thursday friday saturday sunday
    hourly daily weekly monthly
"""

# Left out of a name that is made from an entry's text. Unlike the stop words, these hold no negation.
LEFT_OUT_OF_NAMES = """
    a an the is are was be to of in on for and or we i you it that this with as at by our
"""

# They turn a name into a ban.
NEGATIONS = """
    no not never dont avoid
"""

# Names that mean the program even outside backticks.
PACKAGE_MANAGERS = """
    npm npx yarn pnpm bun bunx pip pip3 pipenv poetry conda uv uvx
"""

# Code in backticks that starts with one of these is a command.
PROGRAMS = """
    git gh hg jj svn pipx pdm hatch tox nox pytest ruff mypy pyright black isort flake8 pylint pre-commit prek alembic
    django-admin nvm fnm tsc tsx eslint prettier biome jest vitest playwright cypress turbo nx webpack cargo rustup
    rustfmt gofmt golangci-lint bundle rake rubocop rspec mvn gradle gradlew sbt dotnet composer phpunit xcodebuild
    cmake ctest ninja bazel clang-format docker docker-compose podman kubectl helm terraform pulumi ansible-playbook aws
    gcloud az vercel wrangler heroku flyctl psql mysql sqlite3 redis-cli brew apt apt-get curl wget ssh scp rsync sudo
    chmod chown pkill killall rm
"""

# These are commands only with something after them, and say little as a cue by themselves.
PROGRAMS_THAT_ARE_WORDS = """
    make just go node deno python python3 ruby gem rails java swift flutter mix prisma next vite task mise nix grep rg
    find sed awk cat cp mv kill bash sh
"""

# Programs that only read and search, as an agent does to answer a question.
LOOKING_PROGRAMS = """
    awk bat cat cd cut echo fd find grep head jq less ls nl printf pwd rg sed sort stat tail tree uniq wc which
"""


# Each line names one environment.
ENVIRONMENTS = """
    staging stg preprod
    production prod
    development dev local
"""

# A sentence and a config key often name one thing differently. Each line is one thing.
SETTING_SYNONYMS = """
    port listen expose bind addr localhost
    node nvmrc nodejs
    database db
    expire expiry expiration ttl lifetime
    retry attempt tries
    retention retain kept keep
    connection conn conns pool
    coverage coveragerc
"""

# Words of many keys and paths, which say nothing of what a setting is about.
COMMON_IN_SETTINGS = """
    max min default num number count value name version seconds secs ms days get set use run env
    environ getenv os config configuration conf settings src lib app main index py js ts yaml yml json toml ini cfg
    txt sh tool project true false
"""

# Left out of a name that is made from an imported rule.
LEFT_OUT_OF_IMPORTED_NAMES = """
    a an the is are was be been to of in on for and or we i you it its that this these those with as at by our your
    their from always should must please can will may all any each make sure ensure use using via into there has have do
    when if e g eg etc also only just very them they so than then such which important note
"""

# Builtins, filters, and programs that run another. As with those that only look, a command line is not about them.
INCIDENTAL_PROGRAMS = """
    pushd popd egrep tr tee true false test [ sleep type export set source . diff file sudo env time timeout nice nohup
    xargs sh bash zsh command exec eval
"""

# These fail because of a path, and not because of how a project works.
FILE_PROGRAMS = """
    rm mv cp mkdir touch ln chmod
"""
