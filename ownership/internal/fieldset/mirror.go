package fieldset

import "sigs.k8s.io/structured-merge-diff/v6/fieldpath"

// Mirror returns the field of a built-in kind that the API server fills from the one at p, or nil. An apply does
// not come to manage such a field, and so the value stays there after p has been dropped.
func (p Path) Mirror() Path {
	if len(p) < 2 {
		return nil
	}
	switch last := p[len(p)-1]; {
	case p[0].Name == "stringData":
		return Path{{Name: "data"}, last}
	case p[len(p)-2].Name != "spec":
		return nil
	case last.Name == "serviceAccountName":
		return p.Parent().then(Step{Name: "serviceAccount"})
	case last.Name == "serviceAccount":
		return p.Parent().then(Step{Name: "serviceAccountName"})
	}
	return nil
}

// AndMirrors returns paths, followed by their mirrors.
func AndMirrors(paths []Path) []Path {
	for _, path := range paths {
		if mirror := path.Mirror(); mirror != nil {
			paths = append(paths, mirror)
		}
	}
	return paths
}

// withMirrors returns fields and their mirrors, none of which is inside a list.
func withMirrors(fields *fieldpath.Set) *fieldpath.Set {
	mirrors := fieldpath.NewSet()
	fields.Iterate(func(elements fieldpath.Path) {
		var path Path
		for _, element := range elements {
			if element.FieldName == nil {
				return
			}
			path = append(path, Step{Name: *element.FieldName})
		}
		if mirror := path.Mirror(); mirror != nil {
			mirrors.Insert(mirror.elements())
		}
	})
	return fields.Union(mirrors)
}
