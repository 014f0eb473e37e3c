from smsnet.cli.main import main

main()
