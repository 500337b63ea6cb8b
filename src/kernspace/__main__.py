from kernspace.cli import main

main()
