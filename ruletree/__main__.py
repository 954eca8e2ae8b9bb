from ruletree.cli.main import main

main()
