package funcs

import (
	"errors"
	"fmt"
	"math/big"
	"net"
	"net/netip"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
)

func onNetwork(impl func(network netip.Prefix, rest []cty.Value) (cty.Value, error), rest ...function.Parameter) function.Function {
	return define(func(args []cty.Value) (cty.Value, error) {
		network, err := netip.ParsePrefix(args[0].AsString())
		if err != nil {
			return cty.NilVal, function.NewArgErrorf(0, "must be a network such as 10.0.0.0/16")
		}
		return impl(network.Masked(), args[1:])
	}, nil, append([]function.Parameter{param("network", cty.String)}, rest...)...)
}

// nth returns the start of the n-th block of a network that is cut into blocks
// with the given prefix length. A negative n counts from the end.
func nth(network netip.Prefix, length int, n cty.Value) (netip.Addr, error) {
	position, _ := n.AsBigFloat().Int(nil)
	if position == nil {
		return netip.Addr{}, errors.New("the number must be finite")
	}
	blocks := new(big.Int).Lsh(big.NewInt(1), uint(length-network.Bits()))
	if position.Sign() < 0 {
		position.Add(position, blocks)
	}
	if position.Sign() < 0 || position.Cmp(blocks) >= 0 {
		return netip.Addr{}, fmt.Errorf("%s has room for only %s", network, blocks)
	}
	raw := network.Addr().AsSlice()
	position.Lsh(position, uint(network.Addr().BitLen()-length)).Add(position, new(big.Int).SetBytes(raw))
	address, _ := netip.AddrFromSlice(position.FillBytes(raw))
	return address, nil
}

func cidrHost() function.Function {
	return onNetwork(func(network netip.Prefix, rest []cty.Value) (cty.Value, error) {
		address, err := nth(network, network.Addr().BitLen(), rest[0])
		return cty.StringVal(address.String()), err
	}, param("hostnum", cty.Number))
}

func cidrSubnet() function.Function {
	return onNetwork(func(network netip.Prefix, rest []cty.Value) (cty.Value, error) {
		spare := network.Addr().BitLen() - network.Bits()
		more, _ := rest[0].AsBigFloat().Int64()
		if more < 0 || more > int64(spare) {
			return cty.NilVal, function.NewArgErrorf(1, "must be from 0 to %d", spare)
		}
		length := network.Bits() + int(more)
		address, err := nth(network, length, rest[1])
		return cty.StringVal(netip.PrefixFrom(address, length).String()), err
	}, param("newbits", cty.Number), param("netnum", cty.Number))
}

func cidrContains() function.Function {
	return onNetwork(func(network netip.Prefix, rest []cty.Value) (cty.Value, error) {
		if inner, err := netip.ParsePrefix(rest[0].AsString()); err == nil {
			return cty.BoolVal(inner.Bits() >= network.Bits() && network.Contains(inner.Addr())), nil
		}
		address, err := netip.ParseAddr(rest[0].AsString())
		if err != nil {
			return cty.NilVal, function.NewArgErrorf(1, "must be an IP address or a network")
		}
		return cty.BoolVal(network.Contains(address)), nil
	}, param("address", cty.String))
}

func cidrNetmask(text string) (string, error) {
	network, err := netip.ParsePrefix(text)
	if err != nil || !network.Addr().Is4() {
		return "", errors.New("must be given an IPv4 network such as 10.0.0.0/16")
	}
	return net.IP(net.CIDRMask(network.Bits(), 32)).String(), nil
}
