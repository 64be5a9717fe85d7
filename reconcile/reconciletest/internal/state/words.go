package state

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

const maxValue = 200

// String words the difference as a mistake in Got.
func (d Difference) String() string {
	switch {
	case d.Got == nil && d.isObject():
		return d.place() + " is missing"
	case d.Want == nil && d.isObject():
		return d.place() + " should not exist"
	}
	return fmt.Sprintf("%s is %s, want %s", d.place(), d.show(d.Got), d.show(d.Want))
}

// AsChange words the difference as a change from Want to Got.
func (d Difference) AsChange() string {
	switch {
	case d.Got == nil && d.isObject():
		return d.place() + " was deleted"
	case d.Want == nil && d.isObject():
		return d.place() + " was created"
	}
	return fmt.Sprintf("%s changed from %s to %s", d.place(), d.show(d.Want), d.show(d.Got))
}

// place reads "App web: status.conditions[Ready].reason" or "outside.records.7".
func (d Difference) place() string {
	join := func(path []string) string {
		return strings.NewReplacer(".[#", "[", ".[", "[").Replace(strings.Join(path, "."))
	}
	switch {
	case d.Path[0] == Outside:
		return join(d.Path)
	case d.isObject():
		return d.Path[0] + " " + d.Path[1]
	}
	return d.Path[0] + " " + d.Path[1] + ": " + join(d.Path[2:])
}

// show hides every value of a Secret: annotations can hold copies of its data.
func (d Difference) show(value any) string {
	if value != nil && d.Path[0] == "Secret" {
		return "(hidden)"
	}
	return Clip(render(value))
}

func render(value any) string {
	switch value := value.(type) {
	case nil:
		return "absent"
	case string:
		return fmt.Sprintf("%q", value)
	case Tree:
		var members []string
		for _, name := range slices.Sorted(maps.Keys(value)) {
			members = append(members, strings.Replace(name, "[#", "[", 1)+": "+render(value[name]))
		}
		return "{" + strings.Join(members, ", ") + "}"
	}
	return fmt.Sprint(value)
}

// Clip shortens a text to what a line of a report can hold.
func Clip(s string) string {
	if runes := []rune(s); len(runes) > maxValue {
		return string(runes[:maxValue]) + "..."
	}
	return s
}
