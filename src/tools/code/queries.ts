import type { Grammar } from './languages.ts';

// A pattern captures one node by its role, and the @name in it, which may be a pattern or a declarator with names inside.
//
//   @function @method @class @namespace   Definitions. A @function directly inside a @class or a @scope is a method.
//   @variable                             A definition, unless it is inside a function or another @local.
//   @field                                A variable of the class, even though its constructor sets it.
//   @binding                              A name with a @value, which decides what it is. See bindings.ts.
//   @callable                             A @binding that counts only if its value is a function or a class.
//   @signature                            Declares what is defined elsewhere. A @declarator of C is that or a @function.
//   @overload                             A @signature, or the definition if the file has no other.
//   @item                                 A word in a macro of Rust, which the keyword before it may make a definition.
//
// @owner names a class that is elsewhere, @import marks where names are brought in, and @raw is code that the grammar
// leaves as text.

const FUNCTION_VALUE = '[(arrow_function) (function_expression) (generator_function)]';

const SCRIPT = `
  (function_declaration name: (_) @name) @function
  (generator_function_declaration name: (_) @name) @function
  (function_expression name: (_) @name) @function
  (generator_function name: (_) @name) @function
  ${FUNCTION_VALUE} @local
  (class_static_block) @local
  (for_statement) @local
  (variable_declarator name: (_) @name value: (_) @value) @binding
  (variable_declarator name: (_) @name !value) @variable
  (assignment_expression left: (member_expression object: (_) @owner property: (_) @name) right: (_) @value) @binding
  (assignment_expression left: (identifier) @name right: (_) @value) @callable
  (export_statement "default" @name value: [(arrow_function) (function_expression !name) (class !name)] @value) @callable
  (method_definition name: (_) @name) @method
  (pair key: [(property_identifier) (string)] @name value: ${FUNCTION_VALUE}) @method
  (pair key: (property_identifier) @name value: (call_expression) @value) @callable
  (assignment_expression right: (object (pair key: (property_identifier) @name) @variable))
  (class_declaration name: (_) @name) @class
  (class name: (_) @name) @class
  (import_statement) @import`;

const PROPERTY = '(property_signature name: (_) @name type: (type_annotation (_) @value)) @binding';

const TYPED_SCRIPT = `${SCRIPT}
  (public_field_definition name: (_) @name value: (_) @value) @binding
  (public_field_definition name: (_) @name !value) @variable
  (required_parameter [(accessibility_modifier) "readonly"] pattern: (identifier) @name) @field
  (optional_parameter [(accessibility_modifier) "readonly"] pattern: (identifier) @name) @field
  (as_expression (object (pair key: (property_identifier) @name) @variable) "const")
  (interface_body ${PROPERTY})
  (type_alias_declaration value: [(object_type ${PROPERTY}) (intersection_type (object_type ${PROPERTY}))])
  (method_signature name: (_) @name) @method
  (abstract_method_signature name: (_) @name) @method
  (function_signature name: (_) @name) @overload
  (abstract_class_declaration name: (_) @name) @class
  (interface_declaration name: (_) @name) @class
  (enum_declaration name: (_) @name) @class
  (enum_body [(property_identifier) (string)] @name @variable)
  (enum_assignment name: (_) @name) @variable
  (type_alias_declaration name: (_) @name) @class
  (internal_module name: (_) @name) @namespace
  (module name: (identifier) @name) @namespace`;

const C = `
  (function_declarator declarator: [(identifier) (field_identifier)] @name) @declarator
  (function_definition declarator: (function_declarator declarator: (parenthesized_declarator (identifier) @name))) @function
  (function_definition body: (_) @local)
  (struct_specifier name: (_) @name body: (_)) @class
  (union_specifier name: (_) @name body: (_)) @class
  (enum_specifier name: (_) @name body: (_)) @class
  (enumerator name: (_) @name) @variable
  (type_definition declarator: (_) @name) @class
  (declaration declarator: (_) @name) @variable
  (field_declaration declarator: (_) @name) @variable
  (preproc_def name: (_) @name) @variable
  (preproc_function_def name: (_) @name) @function
  (preproc_arg) @raw`;

export const QUERIES: Record<Grammar, string> = {
  python: `
    (function_definition name: (_) @name) @function
    (class_definition name: (_) @name) @class
    (assignment left: [(identifier) (pattern_list) (tuple_pattern) (list_pattern)] @name right: (_) @value) @binding
    (assignment left: (identifier) @name !right) @variable
    (assignment left: (attribute object: (identifier) @owner attribute: (_) @name) right: (_) @value) @binding
    (type_alias_statement left: (type [(identifier) @name (generic_type (identifier) @name)])) @class
    [(import_statement) (import_from_statement)] @import`,
  javascript: `${SCRIPT}
    (field_definition property: (_) @name value: (_) @value) @binding
    (field_definition property: (_) @name !value) @variable`,
  typescript: TYPED_SCRIPT,
  tsx: TYPED_SCRIPT,
  go: `
    (function_declaration name: (_) @name) @function
    (method_declaration receiver: (parameter_list (parameter_declaration type: (_) @owner)) name: (_) @name) @method
    (method_elem name: (_) @name) @method
    (func_literal) @local
    (type_spec name: (_) @name) @class
    (type_alias name: (_) @name) @class
    (const_spec (identifier) @name) @variable
    (var_spec (identifier) @name value: (expression_list . (_) @value)) @binding
    (var_spec (identifier) @name !value) @variable
    (short_var_declaration left: (expression_list . (_) @name) right: (expression_list . (func_literal))) @function
    (field_declaration (field_identifier) @name) @variable
    (import_declaration) @import`,
  kotlin: `
    (function_declaration name: (_) @name) @function
    (class_declaration name: (_) @name) @class
    (object_declaration name: (_) @name) @class
    (companion_object name: (_) @name) @class
    (type_alias type: (_) @name) @class
    (property_declaration (variable_declaration . (identifier) @name)) @variable
    (class_parameter ["val" "var"] (identifier) @name ":") @variable
    (enum_entry (identifier) @name) @variable
    [(lambda_literal) (anonymous_function) (anonymous_initializer) (secondary_constructor) (getter) (setter)] @local
    (import) @import
    ((string_content) @sign . (string_content) @raw (#eq? @sign "$"))`,
  rust: `
    (function_item name: (_) @name) @function
    (function_signature_item name: (_) @name) @function
    (macro_definition name: (_) @name) @function
    (let_declaration pattern: (identifier) @name value: (closure_expression)) @function
    (struct_item name: (_) @name) @class
    (enum_item name: (_) @name) @class
    (union_item name: (_) @name) @class
    (trait_item name: (_) @name) @class
    (type_item name: (_) @name) @class
    (associated_type name: (_) @name) @class
    (mod_item name: (_) @name) @namespace
    (const_item name: (_) @name) @variable
    (static_item name: (_) @name) @variable
    (enum_variant name: (_) @name) @variable
    (field_declaration name: (_) @name) @variable
    (impl_item type: (_) @name) @scope
    (token_tree (identifier) @name @item)
    (use_declaration) @import`,
  java: `
    (method_declaration name: (_) @name) @method
    (constructor_declaration name: (_) @name) @method
    (compact_constructor_declaration name: (_) @name) @method
    (annotation_type_element_declaration name: (_) @name) @method
    (class_declaration name: (_) @name) @class
    (interface_declaration name: (_) @name) @class
    (enum_declaration name: (_) @name) @class
    (record_declaration name: (_) @name) @class
    (annotation_type_declaration name: (_) @name) @class
    (field_declaration (variable_declarator name: (_) @name) @variable)
    (constant_declaration (variable_declarator name: (_) @name) @variable)
    (record_declaration (formal_parameters (formal_parameter name: (_) @name) @variable))
    (enum_constant name: (_) @name) @variable
    (import_declaration) @import`,
  c: C,
  cpp: `${C}
    (function_declarator
      declarator: [(qualified_identifier) (destructor_name) (operator_name) (template_function)] @name) @declarator
    (function_definition declarator: (operator_cast) @name) @function
    (class_specifier name: (_) @name body: (_)) @class
    (alias_declaration name: (_) @name) @class
    (concept_definition name: (_) @name) @class
    (namespace_definition name: (_) @name) @namespace
    (lambda_expression) @local
    (using_declaration) @import`,
};
