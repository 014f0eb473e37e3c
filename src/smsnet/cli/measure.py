"""smsnet measure"""


def command() -> None:
    raise NotImplementedError
