from toldonce.cli.menu import Command, Menu

MENU = Menu(
    "Every day",
    10,
    [
        Command("remember", "save a rule, decision, task or other entry", "operations.writing:remember"),
        Command("recall", "search entries and past conversations", "operations.recalling:recall"),
        Command("read", "one entry, with its links and history", "operations.reading:read"),
        Command("list", "all entries of this project", "operations.reading:list_"),
        Command("context", "the briefing that a session starts with", "operations.reading:context"),
        Command("prime", "try what a prompt, file or command would be told", "operations.priming:prime"),
        Command("board", "open, doing and done tasks", "operations.board:board"),
        Command("revise", "change an entry", "operations.writing:revise"),
        Command("replace", "retire an entry in favour of another", "operations.writing:replace"),
        Command("link", "link two entries", "operations.writing:link"),
        Command("chain", "save a line of reasoning", "operations.writing:chain"),
        Command("resolve", "close a task, judge a hypothesis, confirm an entry", "operations.writing:resolve"),
        Command("forget", "archive an entry", "operations.writing:forget"),
        Command("undo", "take back the latest change to an entry", "operations.writing:undo"),
        Command("accept", "adopt a candidate, or another person's entry", "operations.writing:accept"),
    ],
)
