from dface.cli import main

main()
