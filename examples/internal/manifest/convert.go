package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"
)

// converter turns a YAML tree into the JSON that kubectl would send. sigs.k8s.io/yaml does the same,
// but loses lines, and drops repeated keys and further documents without a word.
type converter struct {
	*document
	firstLine int
	// work counts the bytes written and the keys merged, both of which aliases can multiply.
	work int
}

// maxWork leaves room for the quotes and escapes that JSON adds to a piece of the largest size.
const maxWork = 2 * maxObjectSize

type member struct {
	key   string
	value *yaml.Node
}

func (c *converter) place(n *yaml.Node) position {
	at := c.at
	at.line = c.firstLine + n.Line - 1
	return at
}

func (c *converter) addRoot(root *yaml.Node) error {
	switch root.Kind {
	case yaml.SequenceNode:
		return c.addItems(root)
	case yaml.MappingNode:
	default:
		return c.at.wrap(fmt.Errorf("this is not a Kubernetes object, but the text %.40q", root.Value))
	}
	members, err := c.membersOf(root, 0)
	if err != nil {
		return err
	}
	for _, m := range members {
		if m.key == "items" {
			err = c.addItems(resolved(m.value))
		} else if text, failure := c.appendValue(nil, m.value, 1); failure != nil {
			err = failure
		} else {
			err = c.addMember(m.key, text)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *converter) addItems(list *yaml.Node) error {
	if list.Kind != yaml.SequenceNode && list.ShortTag() != "!!null" {
		return c.place(list).wrap(errItems)
	}
	c.isList = true
	for _, n := range list.Content {
		text, err := c.appendValue(nil, n, 1)
		if err != nil {
			return err
		}
		if err := c.addItem(text, c.place(n).line); err != nil {
			return err
		}
	}
	return nil
}

func resolved(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func (c *converter) spend(n *yaml.Node, depth int) error {
	switch c.work += len(n.Value) + 2; {
	case c.work > maxWork:
		return c.at.wrap(errObjectSize)
	case depth > maxDepth:
		return c.place(n).wrap(errDepth)
	}
	return nil
}

func (c *converter) appendValue(dst []byte, n *yaml.Node, depth int) ([]byte, error) {
	n = resolved(n)
	if err := c.spend(n, depth); err != nil {
		return nil, err
	}
	switch n.Kind {
	case yaml.MappingNode:
		return c.appendMapping(dst, n, depth)
	case yaml.SequenceNode:
		return c.appendSequence(dst, n, depth)
	}
	return c.appendScalar(dst, n)
}

func (c *converter) appendSequence(dst []byte, n *yaml.Node, depth int) (_ []byte, err error) {
	dst = append(dst, '[')
	for i, element := range n.Content {
		if i > 0 {
			dst = append(dst, ',')
		}
		if dst, err = c.appendValue(dst, element, depth+1); err != nil {
			return nil, err
		}
	}
	return append(dst, ']'), nil
}

func (c *converter) appendMapping(dst []byte, n *yaml.Node, depth int) ([]byte, error) {
	members, err := c.membersOf(n, depth)
	if err != nil {
		return nil, err
	}
	dst = append(dst, '{')
	for i, m := range members {
		if i > 0 {
			dst = append(dst, ',')
		}
		if dst, err = c.appendValue(append(appendString(dst, m.key), ':'), m.value, depth+1); err != nil {
			return nil, err
		}
	}
	return append(dst, '}'), nil
}

// membersOf applies merge keys. As in kubectl, whatever comes later replaces what came earlier.
func (c *converter) membersOf(n *yaml.Node, depth int) ([]member, error) {
	var members []member
	index, written := map[string]int{}, map[string]bool{}
	for pair := range slices.Chunk(n.Content, 2) {
		keyNode := resolved(pair[0])
		added, err := c.membersOfPair(keyNode, pair[1], depth)
		if err != nil {
			return nil, err
		}
		if keyNode.ShortTag() != "!!merge" {
			switch key := added[0].key; {
			case !written[key]:
				written[key] = true
			case key == "kind" && depth == 0:
				return nil, c.place(keyNode).wrap(errTwoKinds)
			default:
				c.loader.warn(c.place(keyNode), "%q is given twice, and only the last counts", key)
			}
		}
		for _, m := range added {
			if i, ok := index[m.key]; ok {
				members[i] = m
			} else {
				index[m.key], members = len(members), append(members, m)
			}
		}
	}
	return members, nil
}

func (c *converter) membersOfPair(key, value *yaml.Node, depth int) ([]member, error) {
	if err := c.spend(key, depth); err != nil {
		return nil, err
	}
	switch {
	case key.Kind != yaml.ScalarNode:
		return nil, c.place(key).wrap(errors.New("a key must be text; if this is a template, render it first"))
	case key.ShortTag() == "!!merge":
		return c.merged(resolved(value), depth+1)
	case isText(key):
		return []member{{key.Value, value}}, nil
	}
	text, err := c.appendScalar(nil, key)
	if err == nil && string(text) != key.Value {
		c.loader.warn(c.place(key), "YAML reads the key %s as %s; put it in quotes", key.Value, text)
	}
	return []member{{string(text), value}}, err
}

func (c *converter) merged(n *yaml.Node, depth int) (members []member, err error) {
	sources := []*yaml.Node{n}
	if n.Kind == yaml.SequenceNode {
		sources = n.Content
	}
	for _, source := range slices.Backward(sources) {
		if source = resolved(source); source.Kind != yaml.MappingNode {
			return nil, c.place(source).wrap(errors.New("<< merges only mappings"))
		}
		if err := c.spend(source, depth); err != nil {
			return nil, err
		}
		more, err := c.membersOf(source, depth)
		if err != nil {
			return nil, err
		}
		members = append(members, more...)
	}
	return members, nil
}

// oldBooleans are text to the parser, which follows YAML 1.2, but not to Kubernetes.
var oldBooleans = map[string]string{
	"y": "true", "Y": "true", "yes": "true", "Yes": "true", "YES": "true", "on": "true", "On": "true", "ON": "true",
	"n": "false", "N": "false", "no": "false", "No": "false", "NO": "false", "off": "false", "Off": "false", "OFF": "false",
}

func isText(n *yaml.Node) bool {
	switch n.ShortTag() {
	case "!!null", "!!bool", "!!int", "!!float", "!!binary":
		return false
	}
	return n.Style != 0 || oldBooleans[n.Value] == ""
}

func (c *converter) appendScalar(dst []byte, n *yaml.Node) ([]byte, error) {
	if isText(n) {
		return appendString(dst, n.Value), nil
	}
	if boolean, ok := oldBooleans[n.Value]; ok {
		return append(dst, boolean...), nil
	}
	var value any
	if n.Decode(&value) == nil {
		if text, err := json.Marshal(value); err == nil {
			return append(dst, text...), nil
		}
	}
	return nil, c.place(n).wrap(fmt.Errorf("%.40q has no JSON form; if it is text, put it in quotes", n.Value))
}
