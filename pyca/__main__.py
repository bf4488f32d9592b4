from pyca.cli import main

main()
