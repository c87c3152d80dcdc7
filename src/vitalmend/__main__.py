from vitalmend.agent.cli import main

main(prog_name="vitalmend")
