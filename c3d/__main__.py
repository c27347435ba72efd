from c3d.cli.main import main

main()
