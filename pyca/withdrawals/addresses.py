"""Whether an address is whole, and belongs to its network. It cannot tell whose the address is."""

import re
from collections.abc import Callable, Mapping
from enum import StrEnum
from functools import partial

from base58_bech32 import base58, bech32, cashaddr, ss58

from pyca.config.settings import Config
from pyca.config.withdrawals import SAVED_NETWORK, Withdraw
from pyca.errors import ConfigError


class Verdict(StrEnum):
    VERIFIED = "its checksum and network are right"
    TESTNET = "its checksum is right, and it is a test network's"
    NO_CHECKSUM = "it has the right form, but no checksum, so pyca cannot verify that it has no typo"
    UNCHECKED = "pyca cannot verify this kind of address"

    @property
    def is_verified(self) -> bool:
        return self in (Verdict.VERIFIED, Verdict.TESTNET)


Check = Callable[[str], Verdict]  # it raises ValueError for an address that it does not take
_REAL, _TEST = Verdict.VERIFIED, Verdict.TESTNET


def verify_addresses(config: Config) -> dict[str, Verdict]:
    """By coin. A bad address is a ConfigError."""
    verdicts = {}
    for plan in config.withdraw:
        verdicts[plan.coin] = verdict = _verdict(plan.network, plan.address)
        where = f"{config.path or 'config'}: withdraw {plan.coin}: `address`"
        if verdict is None:
            raise ConfigError(f"{where} {_fault(plan)}", fix="copy it again from your wallet")
        if verdict is _TEST and config.exchange.environment == "live" and not config.exchange.is_practice:
            cause = f"{where} is on {plan.network}'s test network, where real coins would be lost"
            raise ConfigError(cause, fix="give an address on the main network")
    return {coin: verdict for coin, verdict in verdicts.items() if verdict}


def _verdict(network: str, address: str) -> Verdict | None:
    for check in _CHECKS[network]:
        try:
            return check(address)
        except ValueError:
            continue
    return None


def _fault(plan: Withdraw) -> str:
    for network in _CHECKS:
        if _verdict(network, plan.address) in (_REAL, _TEST, Verdict.NO_CHECKSUM) and network != "solana":
            return f"belongs to the {network} network, and `network` is {plan.network}"
    return f"is not a valid {plan.network} address: its checksum or its length is wrong, as after a typo"


def _known(key: object, verdicts: Mapping[str, Verdict]) -> Verdict:
    if key not in verdicts:
        raise ValueError("another network's")
    return verdicts[str(key)]


def _base58(
    versions: Mapping[str, Verdict], address: str, alphabet: bytes = base58.BITCOIN_ALPHABET
) -> Verdict:
    """A version, in hex, and then a hash of 20 bytes."""
    return _known(base58.b58decode_check(address, alphabet=alphabet)[:-20].hex(), versions)


def _segwit(prefixes: Mapping[str, Verdict], address: str) -> Verdict:
    prefix, data, constant = bech32.bech32_decode(address, limit=90)
    version, *program = data
    length = len(bech32.convertbits(program, 5, 8, pad=False))
    # Anyone can spend from a version or a length that has no meaning yet.
    forms = {(0, bech32.BECH32_1_CONST, 20), (0, bech32.BECH32_1_CONST, 32), (1, bech32.BECH32_M_CONST, 32)}
    if (version, constant, length) not in forms:
        raise ValueError("not a known kind of address")
    return _known(prefix, prefixes)


def _cashaddr(prefix: str, verdict: Verdict, address: str) -> Verdict:
    cashaddr.cashaddr_decode(address, prefix=prefix)
    return verdict


def _cosmos(address: str) -> Verdict:
    prefix, payload = bech32.bech32_decode_bytes(address, m=bech32.BECH32_1_CONST)
    return _known(len(payload) in (20, 32) and prefix, {"cosmos": _REAL})


def _polkadot(address: str) -> Verdict:
    return _known(str(ss58.ss58_decode(address)[0]), {"0": _REAL})


def _solana(address: str) -> Verdict:
    if len(base58.b58decode(address)) != 32:
        raise ValueError("not a key")
    return Verdict.NO_CHECKSUM


def _ethereum(address: str) -> Verdict:
    """EIP-55: a letter is a capital where the hash of the lower-case address has a digit of 8 or more."""
    from Crypto.Hash import keccak

    if not re.fullmatch(r"0x[0-9a-fA-F]{40}", address) or not int(address, 16):
        raise ValueError("not 20 bytes of hex, or the address that burns coins")
    digits = address[2:]
    hashed = keccak.new(data=digits.lower().encode(), digest_bits=256).hexdigest()
    pairs = zip(digits.lower(), hashed, strict=False)
    if digits == "".join(digit.upper() if mark >= "8" else digit for digit, mark in pairs):
        return _REAL
    if digits in (digits.lower(), digits.upper()):
        return Verdict.NO_CHECKSUM
    raise ValueError("wrong checksum")


def _unchecked(form: str, address: str) -> Verdict:
    if not re.fullmatch(form, address):
        raise ValueError("another form")
    return Verdict.UNCHECKED


_OLD_BITCOIN = partial(_base58, {"00": _REAL, "05": _REAL, "6f": _TEST, "c4": _TEST})
_CHECKS: dict[str, tuple[Check, ...]] = {
    "bitcoin": (partial(_segwit, {"bc": _REAL, "tb": _TEST}), _OLD_BITCOIN),
    # These two also take addresses that are Bitcoin's as well. A wallet can show each in a form that is not.
    "bitcoincash": (partial(_cashaddr, "bitcoincash", _REAL), partial(_cashaddr, "bchtest", _TEST)),
    "litecoin": (
        partial(_segwit, {"ltc": _REAL, "tltc": _TEST}),
        partial(_base58, {"30": _REAL, "32": _REAL, "3a": _TEST}),
    ),
    "dogecoin": (partial(_base58, {"1e": _REAL, "16": _REAL, "71": _TEST}),),
    "zcash": (
        partial(_base58, {"1cb8": _REAL, "1cbd": _REAL, "1d25": _TEST, "1cba": _TEST}),
        partial(_unchecked, r"(zs|u)1[a-z0-9]{70,}"),
    ),
    **dict.fromkeys(("ethereum", "arbitrum", "optimism", "base", "avalanche"), (_ethereum,)),
    "solana": (_solana,),
    "xrpl": (partial(_base58, {"00": _REAL}, alphabet=base58.RIPPLE_ALPHABET),),
    "cosmos": (_cosmos,),
    "polkadot": (_polkadot,),
    "tezos": (partial(_base58, dict.fromkeys(("06a19f", "06a1a1", "06a1a4", "06a1a6", "025a79"), _REAL)),),
    "filecoin": (partial(_unchecked, r"f[0-4][a-z0-9]{1,100}"),),
    SAVED_NETWORK: (partial(_unchecked, ".+"),),
}
