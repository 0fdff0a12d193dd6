from scoresql.cli import run

run()
