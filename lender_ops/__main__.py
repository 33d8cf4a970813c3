from lender_ops.cli.main import main

main()
