from heyaira.cli import main

main(prog_name="heyaira")
