from senone.cli import main

main(prog_name="senone")
