from ernie_vil.cli.main import main

if __name__ == "__main__":
    main()
